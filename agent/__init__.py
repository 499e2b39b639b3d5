"""The LangGraph agent, its middleware and its MCP sessions."""
