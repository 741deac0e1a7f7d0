"""A record of every tool call."""
