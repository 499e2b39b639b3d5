"""When a tool's calls may run without review."""
