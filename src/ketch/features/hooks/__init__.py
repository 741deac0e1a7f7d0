"""The person's own commands, run when something happens."""
