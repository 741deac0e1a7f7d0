"""Instruction files and rules."""
