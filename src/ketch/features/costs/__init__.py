"""What a session has cost."""
