"""Final answers that must fit a JSON Schema."""
