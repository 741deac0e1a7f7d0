"""Skills, agents and command templates."""
