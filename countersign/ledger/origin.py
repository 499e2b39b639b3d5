"""Where a call came from, and so who waits for it: a conversation, or a client."""

from dataclasses import dataclass

from countersign.db.job import Job, job
from countersign.ledger.action import Action


@dataclass(frozen=True)
class Origin:
    lock: str  # whoever runs the call holds it
    wake_up: Job  # carries the call on once people have had their say
    reply_to: str  # the outbox audience that hears how it goes
    is_awake: bool  # at submission: the submitter itself runs a call that needs nobody


def origin_of(action: Action) -> Origin:
    if conversation := action.conversation:
        return Origin(conversation, job("advance", conversation), conversation, is_awake=True)
    return Origin(f"running {action.ref}", job("execute", action.id), action.requester, is_awake=False)
