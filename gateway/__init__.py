"""The way in for other agents: MCP at /mcp, and HTTP at /v1."""
