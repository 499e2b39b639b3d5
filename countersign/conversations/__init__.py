"""Slack DM threads, which the bot, the agent and escalation all read."""
