"""What the middleware knows of the turn that it is serving."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime

from langchain_core.messages import AIMessage

from approvals.action import Action
from approvals.conversations import Turn
from approvals.people import Actor


@dataclass
class Run:
    turn: Turn
    requester: Actor
    now: datetime
    actions: dict[str, Action]  # this turn's, by call key
    # Reviewed calls run one at a time, so that each one's facts show what the one before it did.
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)


def fixed_reply(text: str) -> AIMessage:
    """An answer in the bot's own words, which ends the turn."""
    return AIMessage(text, response_metadata={"countersign": "fixed"})


def is_fixed(message: AIMessage) -> bool:
    return message.response_metadata.get("countersign") == "fixed"
