"""Who is who: the roles a person holds, and the people a role holds."""

import asyncio
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from countersign.db.job import TryLater
from countersign.policy.model.field_types import ON_CALL, SLACK_USER_ID
from countersign.policy.model.policy import Policy


@dataclass(frozen=True)
class Person:
    id: str
    name: str = ""
    email: str = ""  # in lower case
    timezone: str = "UTC"
    is_member: bool = False  # not a guest, a bot, a deactivated account or an outsider
    locale: str | None = None  # such as "ko-KR". None until Slack has been asked for it


class Directory(Protocol):
    """Each method that asks raises `TryLater` when it cannot tell."""

    async def person(self, user: str) -> Person:
        """As of a minute ago at most."""

    def recall(self, user: str) -> Person | None:
        """As they were last named, however long ago. It asks nobody."""

    async def groups(self) -> Mapping[str, Collection[str]]:
        """User ids by "@handle", as of a minute ago at most."""

    async def group_handle(self, group: str) -> str:
        """The handle of the group with this id, without its "@". Empty if it is unknown."""

    async def channel_name(self, channel: str, reader: str) -> str:
        """The name of the channel with this id. Empty if it is unknown, or private and `reader` is not in it."""

    async def on_call(self, schedule: str) -> Collection[str] | None:
        """Emails, as of a minute ago at most. While PagerDuty is out of reach, the last known, and later None."""

    async def members(self, entry: str) -> Sequence[Person]:
        """The full members behind an entry of a role. It may be older: it says whom to ask, not who may."""


@dataclass(frozen=True)
class Actor:
    """A person, with the roles that they hold right now."""

    person: Person
    roles: frozenset[str]
    is_admin: bool = False
    stands_in_for: tuple["Actor", ...] = ()
    client: str | None = None  # through which they ask, if not in Slack
    unsure_roles: frozenset[str] = frozenset()  # not held, but only PagerDuty could say so, and it is out of reach

    @property
    def id(self) -> str:
        return self.person.id

    def owns(self, owner: str | None) -> bool:
        """Whether they answer for a client with this `owner`. With none, the admins do."""
        return owner in self.roles if owner else self.is_admin

    def as_requester(self) -> dict[str, Any]:
        """The value of `requester` in a condition."""
        through = {"client": self.client} if self.client else {}
        doubt = {"unsure_roles": sorted(self.unsure_roles)} if self.unsure_roles else {}
        return {"id": self.id, "email": self.person.email, "roles": sorted(self.roles), **through, **doubt}


# User ids by role, by the id or email that `approvers_from` gave, or by a delegate's id.
Roster = Mapping[str, Sequence[str]]


def is_person(place: str) -> bool:
    return bool(re.fullmatch(SLACK_USER_ID, place))


def is_entry(holder: str) -> bool:
    """An id or an email, and so not a role."""
    return is_person(holder) or "@" in holder


def standing_in(people: Iterable[str], delegates: Mapping[str, str], roster: Roster) -> dict[str, str]:
    """The delegates of these people who are still members, by who is away."""
    return {user: delegates[user] for user in people if user in delegates and roster.get(delegates[user])}


async def identify(policy: Policy, directory: Directory, user: str) -> Actor:
    person = await directory.person(user)
    if not person.is_member:
        return Actor(person, frozenset())
    known_as = {person.id.lower(), person.email}
    if any(entry.startswith("@") for entries in policy.roles.values() for entry in entries):
        known_as |= {handle for handle, users in (await directory.groups()).items() if user in users}
    schedules, unknown = policy.schedules, set()
    for schedule, emails in zip(schedules, await asyncio.gather(*map(directory.on_call, schedules)), strict=True):
        if emails is None:
            unknown.add(ON_CALL + schedule)
        elif person.email in emails:
            known_as.add(ON_CALL + schedule.lower())
    roles = {role for role, entries in policy.roles.items() if any(entry.lower() in known_as for entry in entries)}
    unsure = frozenset(role for role, entries in policy.roles.items() if unknown.intersection(entries)) - roles
    return Actor(person, frozenset(roles), is_admin=not roles.isdisjoint(policy.admins), unsure_roles=unsure)


async def people_in(policy: Policy, directory: Directory, roles: Iterable[str]) -> list[Person]:
    entries = [entry for role in roles for entry in policy.roles.get(role, ())]
    return list({person.id: person for entry in entries for person in await directory.members(entry)}.values())


async def resolve_roles(
    policy: Policy, directory: Directory, roles: Collection[str], named: Collection[str], delegates: Mapping[str, str]
) -> Roster | None:
    """None while the directory is out of reach, which must not be mistaken for nobody being there."""
    entries = {role: policy.roles.get(role, ()) for role in roles} | {entry: [entry] for entry in named}
    try:
        roster = await _resolve(directory, entries)
        stand_ins = {delegates[user] for people in roster.values() for user in people if user in delegates}
        return roster | await _resolve(directory, {user: [user] for user in stand_ins})
    except TryLater:
        return None


async def _resolve(directory: Directory, entries: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    distinct = list({entry for listed in entries.values() for entry in listed})
    found = dict(zip(distinct, await asyncio.gather(*map(directory.members, distinct)), strict=True))
    return {key: [person.id for entry in listed for person in found[entry]] for key, listed in entries.items()}
