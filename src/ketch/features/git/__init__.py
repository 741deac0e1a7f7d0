"""The branch, and the commands /status and /commit."""
