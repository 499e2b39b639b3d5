"""Who asks. It comes from the bearer token, and never from a call's arguments."""

import hmac
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from countersign.ledger import tokens
from countersign.ledger.action import A_CLIENT, Action, Caller
from countersign.ledger.ledger import Ledger
from countersign.ledger.people import Actor
from countersign.policy.model.field_types import SLACK_USER_ID
from countersign.settings.clients import PERSONAL, PersonalTokens
from gateway.errors import TurnedAway

REQUESTER_HEADER = "Countersign-Requester"
NO_SUCH_TOKEN = "The token is wrong, has expired or was revoked. Get a new one."
REQUESTS_A_MINUTE = 12_000  # for one token, on one replica


@dataclass(frozen=True)
class Bearer:
    client: str
    requester: Actor
    digest: str  # of the token
    hold_seconds: float
    owner: str = ""

    @property
    def scope(self) -> str:
        """Whose requests it sees: a client's own, whomever it names, or a person's through any of their tokens."""
        return self.requester.id if self.client == PERSONAL else A_CLIENT + self.client

    def owns(self, action: Action) -> bool:
        is_same_client = bool(action.caller and action.caller.client == self.client)
        return is_same_client and (self.client != PERSONAL or action.requester == self.requester.id)

    def as_caller(self, fingerprint: str, editable: bool = False) -> Caller:
        return Caller(client=self.client, owner=self.owner, fingerprint=fingerprint, editable=editable)


class Bearers:
    def __init__(self, ledger: Ledger, personal: PersonalTokens | None) -> None:
        self._ledger = ledger
        self._personal = personal
        # The demo leaves an unset `${NAME}` as it is written, and anyone could guess that.
        known = {name: client.token for name, client in ledger.clients.items() if not client.token.startswith("${")}
        self._digests = {name: tokens.digest_of(token) for name, token in known.items()}
        self._minute, self._used = 0, Counter[str]()

    async def authenticate(self, headers: Mapping[str, str]) -> Bearer:
        scheme, _, token = headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise TurnedAway("unauthorized", "Send a token, as the header `Authorization: Bearer TOKEN`.")
        digest, named = tokens.digest_of(token.strip()), headers.get(REQUESTER_HEADER, "").strip()
        matching = [name for name, known in self._digests.items() if hmac.compare_digest(known, digest)]
        if not matching and not token.strip().startswith(tokens.PREFIX):
            raise TurnedAway("unauthorized", NO_SUCH_TOKEN)  # with no trip to Postgres
        holder = await self._holder(digest, matching[0] if matching else None)
        self._count(digest)
        if not matching:
            assert self._personal
            if named:
                raise TurnedAway("invalid_requester", f"A personal token cannot send {REQUESTER_HEADER}.")
            return Bearer(PERSONAL, replace(holder, client=PERSONAL), digest, self._personal.hold_seconds)
        name, client = matching[0], self._ledger.clients[matching[0]]
        if named and not client.names_requester:
            raise TurnedAway("invalid_requester", f"To send {REQUESTER_HEADER}, {name} needs `names_requester: true`.")
        requester = replace(await self._member(named), client=name) if named else holder
        return Bearer(name, requester, digest, client.hold_seconds, client.owner or "")

    async def confirm(self, bearer: Bearer) -> None:
        """After a wait, in which the token may have been revoked."""
        await self._holder(bearer.digest, None if bearer.client == PERSONAL else bearer.client)

    async def _holder(self, digest: str, client: str | None) -> Actor:
        """Postgres is asked every time, so a revocation holds at once on every replica."""
        stored = await tokens.find(self._ledger.database, digest)
        if client and not stored:
            return await self._ledger.identify(A_CLIENT + client)
        if self._personal and stored and not stored.revoked_at and stored.expires_at > self._ledger.clock.now():
            holder = await self._ledger.identify(stored.holder)
            if holder.person.is_member:
                return holder
        raise TurnedAway("unauthorized", NO_SUCH_TOKEN)

    async def _member(self, named: str) -> Actor:
        entry = named.lower() if "@" in named else named.upper()
        if re.fullmatch(rf"{SLACK_USER_ID}|[!-?A-~]+@[!-?A-~]+", entry) and len(entry) < 255:
            for person in await self._ledger.directory.members(entry):
                if (member := await self._ledger.identify(person.id)).person.is_member:
                    return member
        raise TurnedAway("invalid_requester", f"{REQUESTER_HEADER} must be the email or Slack id of a full member.")

    def _count(self, digest: str) -> None:
        minute, second = divmod(int(self._ledger.clock.now().timestamp()), 60)
        if minute != self._minute:
            self._minute, self._used = minute, Counter()
        self._used[digest] += 1
        if self._used[digest] > REQUESTS_A_MINUTE:
            message = f"One token can make {REQUESTS_A_MINUTE:,} requests a minute. Wait, then try again."
            raise TurnedAway("rate_limited", message, retry_after=60 - second)
