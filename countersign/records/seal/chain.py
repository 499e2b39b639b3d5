"""The format of a sealed event, and its hashing. Never change it: that would break every stored seal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from json.encoder import encode_basestring as quoted
from operator import itemgetter
from typing import Any, LiteralString, NamedTuple

START = "0" * 64  # the `previous` of the first event
SEALED_FIELDS = (
    *("previous", "id", "action", "version", "at", "kind", "state", "actor", "role"),
    *("policy", "policy_sha256", "tool", "commitment", "sealed_at"),
)
_values_in = itemgetter(*SEALED_FIELDS)
_TEMPLATE = "{" + "".join(f'"{name}":%s,' for name in SEALED_FIELDS) + '"detail":%s}'


def in_utc(column: LiteralString) -> LiteralString:
    return f"""to_char({column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""


# JSON is read as the text that was stored, so no parser stands between it and its hash.
EVENT_COLUMNS = f"""events.id, events.action, events.version, {in_utc("events.at")} AS at, events.kind, events.state,
    events.actor, events.role, events.policy, events.detail::text, events.content::text"""


class SealedEvent(NamedTuple):
    """An event with its seal. Hashes are in hex."""

    fields: Mapping[str, Any]  # SEALED_FIELDS
    text: str | None  # those and the detail, as hashed. None for a seal whose event is gone
    hash: str | None  # None if it has no seal
    salt: str | None
    content: str | None
    is_waiting: bool = False  # for the sealer


@dataclass(frozen=True)
class Request:
    """The fields of an action's row that can be checked against its events."""

    id: int
    tool: str
    requester: str
    state: str
    arguments: dict[str, Any]
    secret: list[str]  # the names of arguments, whose values a bundle hides
    voters: list[str]
    ended_by: str | None
    is_erased: bool


@dataclass(frozen=True)
class Record:
    """The audit record, read from a database snapshot or from a bundle. Events and requests are streamed."""

    policies: Mapping[str, bytes]  # by digest
    checkpoints: list[str]
    entries: Iterable[SealedEvent]  # in the order of the chain
    requests: Iterable[Request]  # by id
    is_bundle: bool = False


def sealed_text(row: Mapping[str, Any]) -> str:
    """Compact JSON. A template is quicker than `json.dumps`, and takes the detail as it was stored."""
    values = [quoted(each) if type(each) is str else "null" if each is None else each for each in _values_in(row)]
    return _TEMPLATE % (*values, row["detail"])


def hash_of(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def commitment_to(content: str, salt: str) -> str:
    return hash_of(salt + content)
