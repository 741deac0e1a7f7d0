"""One run of a scheduled job, in a process of its own."""
