"""Answer a question about inputs that are larger than a window."""
