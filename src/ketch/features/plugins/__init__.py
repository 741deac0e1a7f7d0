"""Executable and Python plugins."""
