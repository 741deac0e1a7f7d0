"""Plan mode, and questions for the person."""
