"""Offers for what is being typed, in the terminal and in the browser."""
