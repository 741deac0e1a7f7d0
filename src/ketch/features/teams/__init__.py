"""Agents that start other agents, with a task board, mail and a worktree for each writer."""
