"""Bash, and background jobs."""
