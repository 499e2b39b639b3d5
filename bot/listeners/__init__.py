"""Listeners for what Slack sends. Never change an action id or a callback id: cards already posted use them."""
