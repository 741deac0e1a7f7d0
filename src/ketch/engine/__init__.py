"""The session, the loop, the tool path, and the seams that features use."""
