"""The ledger, its migrations, and stored outputs."""
