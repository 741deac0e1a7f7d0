"""Other vendors' programs as agents."""
