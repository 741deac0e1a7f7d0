"""Settings layers, paths, and files that people write."""
