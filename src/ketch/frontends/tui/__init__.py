"""The terminal UI. It shows events and sends commands."""
