"""`countersign explain`."""
