"""Slack's Web API. Each method is a function of the workspace and the call's arguments."""
