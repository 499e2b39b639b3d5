"""Slack: listeners, block builders, delivery, and who is who."""
