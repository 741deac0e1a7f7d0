"""The `ketch` command."""
