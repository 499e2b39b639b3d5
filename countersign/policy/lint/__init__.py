"""All that `countersign check` reports."""
