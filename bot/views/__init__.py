"""What people see, as pure functions: the ledger in, blocks out."""
