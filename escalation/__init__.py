"""The sweep of due reviews, and what each level is told."""
