"""The MCP server of Example Co., a made-up company."""
