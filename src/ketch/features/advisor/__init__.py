"""A stronger model that a cheap one consults: before it starts, and before it finishes."""
