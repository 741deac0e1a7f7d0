"""Bring over what people have set up in Claude Code, claudio and io."""
