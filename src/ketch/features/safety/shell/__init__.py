"""What a shell command line would do, worked out without running it."""
