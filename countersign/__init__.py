"""What every way in shares: the policy, the ledger, calls, tools and records. It knows neither Slack nor LangGraph."""
