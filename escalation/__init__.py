"""Escalation: the sweep that acts on passed deadlines, and the emails, pages and context for each level."""
