"""The built-in LangGraph agent, which answers DMs."""
