"""The operating system's sandbox for commands."""
