"""Where a call came from, and so who waits for it: a conversation, or a client."""

from dataclasses import dataclass

from countersign.db.job import Job, job
from countersign.ledger.action import Action
from countersign.ledger.conversation_ids import is_public

# An audience is a conversation's id, a user's, or one of these.
ADMINS = "admins"
A_ROLE = "role:"


@dataclass(frozen=True)
class Origin:
    wake_up: Job  # carries the call on once people have had their say
    reply_to: str  # the outbox audience that hears how it goes
    is_awake: bool  # at submission: the submitter itself runs a call that needs nobody


def origin_of(action: Action) -> Origin:
    if conversation := action.conversation:
        reply_to = action.requester if is_public(conversation) else conversation
        return Origin(job("advance", conversation), reply_to, is_awake=True)
    reply_to = action.requester
    if not action.is_from_a_person:
        reply_to = A_ROLE + action.caller.owner if action.caller and action.caller.owner else ADMINS
    return Origin(job("execute", action.id), reply_to, is_awake=action.is_run_by_caller)
