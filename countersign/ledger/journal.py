"""The journal: the model's message behind a call, which is stored with the call's action."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JournalEntry:
    """The model's message that made a call, as the agent serialized it."""

    message_id: str
    format: str
    message: bytes
