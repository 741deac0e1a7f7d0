"""A worker in a process of its own. docs/workers.md has its protocol."""
