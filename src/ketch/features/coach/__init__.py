"""Reminders for small models, which describe work instead of doing it."""
