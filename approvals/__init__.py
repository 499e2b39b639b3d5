"""The ledger: actions, reviews, votes, the audit trail and jobs. Every change of state is here."""
