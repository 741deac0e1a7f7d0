"""Agents that work for another agent, alone or as a team."""
