"""Which calls may run."""
