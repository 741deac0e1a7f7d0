"""The text that the person is writing, and what helps with it."""
