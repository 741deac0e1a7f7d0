"""The system prompt, context profiles, and notes on the date and place."""
