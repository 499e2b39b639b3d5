"""Intents to send. Slack has no idempotency key, so a message is noted in Postgres before it is posted.

The commit that causes a message writes that note, with a token that only the process which starts its job knows. The
first job to redeem the token knows that nobody has posted yet. Any other job, such as a retry or another replica's,
removes the intent and looks in Slack before it posts.
"""

from collections import OrderedDict
from uuid import uuid4

from countersign.db.database import Session
from countersign.db.job import Job

MOST_TOKENS = 10_000  # if a token is dropped, its job just checks Slack before posting

_unredeemed: OrderedDict[str, None] = OrderedDict()


def issue(session: Session, sending: Job) -> str | None:
    """Return a new token if the job will start in this process. A queued job gets None, and notes its own attempt."""
    if not session.starts_here(sending):
        return None
    _unredeemed[token := uuid4().hex] = None
    if len(_unredeemed) > MOST_TOKENS:
        _unredeemed.popitem(last=False)
    return token


def redeem(token: str | None) -> bool:
    """Use up the token, and return whether it was valid. It is valid once, and only in the process that issued it.

    The caller must hold the lock of the card or outbox that is to be sent.
    """
    if token is None or token not in _unredeemed:
        return False
    del _unredeemed[token]
    return True
