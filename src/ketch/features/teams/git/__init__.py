"""Each writer's worktree, and the way from there into the lead's files."""
