"""Running sessions of one user find each other."""
