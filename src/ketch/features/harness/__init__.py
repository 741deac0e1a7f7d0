"""Declared graphs of agents' steps, which run on the task board."""
