"""`ketch mcp serve`: agents, mail and tasks for any MCP client."""
