"""The Screenshot tool."""
