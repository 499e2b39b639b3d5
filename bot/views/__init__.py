"""Pure functions that render the ledger's data as Slack blocks."""
