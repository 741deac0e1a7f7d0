"""Vim's editing keys as a pure state machine. `machine.Vim` is the way in."""
