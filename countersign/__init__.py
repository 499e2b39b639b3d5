"""What every way in shares: the policy, the ledger, calls, tools and records. It knows neither Slack nor LangGraph."""

__version__ = "0.2.0"  # here, since a buildpack host runs the code without installing it
