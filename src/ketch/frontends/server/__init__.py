"""What the HTTP API and the web UI share: open sessions, guards, and the server."""
