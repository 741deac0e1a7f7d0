"""What tells the model of its mistakes: syntax errors, formatters, linters and checks."""
