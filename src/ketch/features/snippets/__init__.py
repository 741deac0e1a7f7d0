"""Templates that expand in Write and Edit."""
