"""The /config command."""
