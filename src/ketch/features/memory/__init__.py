"""What ketch remembers of a project, of the person, and for an agent."""
