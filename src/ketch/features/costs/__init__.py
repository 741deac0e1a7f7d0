"""What a session has cost, and what fills its window."""
