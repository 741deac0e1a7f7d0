"""Commands for sessions: switching, naming, exporting and sharing them."""
