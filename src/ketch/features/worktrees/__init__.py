"""Work apart from the main checkout, in a git worktree."""
