"""A session's agents and tasks: in the transcript, above the prompt, and in their panels."""
