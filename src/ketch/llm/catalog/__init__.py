"""What is known about models: limits, prices and controls."""
