"""Agents, mail and tasks as tools for another program, which `ketch mcp serve` carries."""
