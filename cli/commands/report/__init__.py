"""`countersign report`."""
