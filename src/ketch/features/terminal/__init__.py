"""The Terminal tool."""
