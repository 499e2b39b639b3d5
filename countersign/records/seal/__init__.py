"""The hash chain over the events, its checkpoints, and the check of both. docs/record.md has the format."""
