"""Reading and erasing the ledger."""
