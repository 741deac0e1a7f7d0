"""What the ledger holds of a team, and the rules for changing it. It all blocks."""
