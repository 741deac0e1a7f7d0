"""Claude Code's own screen, in a pane that a person can join. docs/screens.md describes it."""
