"""The tools for tasks, mail and teams."""
