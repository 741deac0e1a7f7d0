"""Programs that speak JSON lines on their standard input and output."""
