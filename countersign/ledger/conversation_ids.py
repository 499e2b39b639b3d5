"""A conversation's id says where it is held: "D123:ts" in a DM, and "C123/U456:ts" in a channel.

Several people can share a channel's thread, so each has a conversation of their own in it.
"""


def conversation_id(channel: str, thread_ts: str, speaker: str | None = None) -> str:
    """Build a conversation's id. Pass `speaker` for a conversation in a channel, but not for a DM."""
    return f"{channel}/{speaker}:{thread_ts}" if speaker else f"{channel}:{thread_ts}"


def thread_of(conversation: str) -> tuple[str, str]:
    place, _, thread_ts = conversation.partition(":")
    return place.partition("/")[0], thread_ts


def speaker_in(conversation: str) -> str:
    """Return the user whose conversation this is if it is in a channel, and "" if it is a DM."""
    return conversation.partition(":")[0].partition("/")[2]


def is_public(conversation: str | None) -> bool:
    """Whether others can read its thread."""
    return bool(conversation and speaker_in(conversation))


def reply_id_in(call_key: str) -> str:
    """Return the id of the model's message that the key of a conversation's call belongs to."""
    return call_key.partition("/")[0]
