"""The Slack app's manifest."""

from typing import Any

SCOPES = {
    "chat:write": "post cards and answers",
    "im:history": "read DMs to the bot",
    "im:write": "DM a card to an approver",
    "commands": "answer /countersign",
    "users:read": "tell members from guests",
    "users:read.email": "match roles by email",
    "usergroups:read": "match roles by user group",
    "channels:read": "find a public channel by name",
    "groups:read": "find a private channel by name",
    "channels:history": "find a card whose post went unanswered, in a public channel",
    "groups:history": "find a card whose post went unanswered, in a private channel",
}
# An app that was installed without these works, and `doctor` says what each would add.
OPTIONAL_SCOPES = {
    "app_mentions:read": "take requests by @mention, in the policy's `channels`",
    "files:read": "read what people attach",
    "files:write": "send an approver the requester's files",
}
# Of a channel's messages, only the edit or the deletion of a mention is used.
EVENTS = ["message.im", "app_home_opened", "app_mention", "message.channels", "message.groups"]


def manifest(name: str, public_url: str | None) -> dict[str, Any]:
    """For Socket Mode, or for signed HTTP if the bot has a public address."""
    endpoint = (
        {"request_url": public_url.rstrip("/").removesuffix("/slack/events") + "/slack/events"} if public_url else {}
    )
    command = {
        "command": "/countersign",
        "description": "See what is waiting, or hand over while you are away",
        "usage_hint": "pending | status A-1042 | cancel A-1042 | away @person until DATE | back | help",
        "should_escape": True,
    }
    return {
        "display_information": {
            "name": name,
            "description": "An agent whose risky actions wait for a person's approval",
        },
        "features": {
            "bot_user": {"display_name": name, "always_online": True},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [command | ({"url": endpoint["request_url"]} if endpoint else {})],
        },
        "oauth_config": {"scopes": {"bot": [*SCOPES, *OPTIONAL_SCOPES]}},
        "settings": {
            "event_subscriptions": {"bot_events": EVENTS, **endpoint},
            "interactivity": {"is_enabled": True, **endpoint},
            "socket_mode_enabled": not public_url,
        },
    }
