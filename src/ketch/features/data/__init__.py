"""The Data tool."""
