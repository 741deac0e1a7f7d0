"""Jobs: many prompts, each on a branch of its own, here or on other machines."""
