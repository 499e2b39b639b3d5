"""Talking to Slack: the Web API, the directory and the socket."""
