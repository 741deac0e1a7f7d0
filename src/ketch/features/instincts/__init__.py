"""Short reminders, learned from corrections and from fixes, and given when they match."""
