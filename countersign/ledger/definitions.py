"""What each tool has been defined as, and which of those definitions are accepted."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, LiteralString

from psycopg.types.json import Json

from countersign.db.database import Database, Parameters, Session
from countersign.db.job import job
from countersign.ledger import outbox
from countersign.ledger.action import Action
from countersign.ledger.change import SYSTEM, Refused
from countersign.ledger.ledger import Ledger
from countersign.ledger.origin import ADMINS
from countersign.ledger.rules.redefine import differences
from countersign.policy.tool_spec import ToolSpec
from countersign.text.i18n import say

LONGEST_NEWS = 8000  # characters


@dataclass(frozen=True)
class Definition:
    id: int
    digest: str
    server: str
    tool: str
    definition: dict[str, Any]
    before: dict[str, Any] | None
    sighting: int
    accepted_by: str | None
    accepted_at: datetime | None
    is_present: bool

    @property
    def headline(self) -> str:
        if self.before is None:
            return say("The server {server} has a new tool, {tool}.", server=self.server, tool=self.tool)
        return say("The server {server} has changed the tool {tool}.", server=self.server, tool=self.tool)

    @property
    def difference(self) -> str:
        """As lines that begin with - and +."""
        before = self.before or {key: self.definition[key] for key in ("server", "name")} | {"annotations": {}}
        return "\n".join(
            f"{sign} {change.name}: {json.dumps(value, ensure_ascii=False)}"
            for change in differences(before, self.definition)
            for sign, value in (("-", change.was), ("+", change.now))
            if value is not None
        )


async def note(ledger: Ledger, server: str, specs: Sequence[ToolSpec]) -> None:
    """Record those that are not as they were last seen. The first sight of a server is accepted, and is no news."""
    now, holds = ledger.clock.now(), ledger.policy.on_tool_change == "hold"
    async with ledger.database.exclusively("definitions") as session:
        known = await _select(session, "WHERE server = %(server)s", {"server": server})
        present = {each.digest for each in known if each.is_present}
        if not (unseen := [spec for spec in specs if spec.digest not in present]):
            return
        is_news = bool(server and known)  # `caller_tools` are the operator's own words
        accepted = {each.definition["name"]: each.definition for each in known if each.accepted_at}
        rows = [
            {"digest": spec.digest, "name": spec.own_name, "tool": spec.name, "definition": spec.definition}
            | {"before": accepted.get(spec.own_name)}
            for spec in unseen
        ]
        by, at = (None, None) if holds and is_news else (SYSTEM, now)
        await session.rows(
            """INSERT INTO definitions (digest, server, name, tool, definition, before, accepted_by, accepted_at)
               SELECT digest, %(server)s, name, tool, definition, before, %(by)s, %(at)s
               FROM json_to_recordset(%(rows)s) AS seen(digest text, name text, tool text, definition json, before json)
               ON CONFLICT (digest) DO UPDATE SET sighting = DEFAULT, tool = excluded.tool, before = excluded.before""",
            {"server": server, "by": by, "at": at, "rows": Json(rows)},
        )
        if is_news:
            await _announce(ledger, session, server, unseen)


async def accept(database: Database, which: int, by: str, role: str, now: datetime) -> None:
    async with database.exclusively("definitions") as session:
        held = await by_id(session, which)
        if held.accepted_at:
            raise Refused(say("{tool} is already accepted. Nothing changed.", tool=held.tool))
        if not held.is_present:
            raise Refused(say("{tool} has changed again since. Nothing was accepted.", tool=held.tool))
        await session.write(
            """WITH accepted AS (UPDATE definitions SET accepted_by = %(by)s, accepted_at = %(now)s WHERE id = %(id)s),
               audited AS (
                   INSERT INTO events (at, kind, actor, role, policy, detail)
                   SELECT %(now)s, 'tool_accepted', %(by)s, %(role)s, policy, %(detail)s FROM events
                   WHERE action IS NULL AND kind = 'policy_adopted' ORDER BY id DESC LIMIT 1)
               SELECT enqueue(%(jobs)s)""",
            {"id": which, "by": by, "role": role, "now": now, "detail": Json(_named(held))},
            [job("define", which)],
        )


async def by_id(session: Session, which: int) -> Definition:
    for found in await _select(session, "WHERE id = %(id)s", {"id": which}):
        return found
    raise Refused(say("That change is not on record. Nothing was accepted."))


async def by_digests(session: Session, digests: Collection[str]) -> list[Definition]:
    return await _select(session, "WHERE digest = ANY(%(digests)s::text[])", {"digests": list(digests)})


async def on_hold(session: Session) -> list[Definition]:
    return [each for each in await _select(session, "WHERE accepted_at IS NULL", {}) if each.is_present]


async def behind(session: Session, action: Action, spec: ToolSpec) -> dict[str, Any]:
    """The definition that the call was put to people under. For one older than this table, the first on record."""
    if action.definition == spec.digest:
        return spec.definition
    if action.definition:
        found = await by_digests(session, [action.definition])
        return found[0].definition if found else {}
    found = await _select(session, "WHERE tool = %(tool)s", {"tool": action.tool})
    return min(found, key=lambda each: each.id).definition if found else spec.definition


async def _announce(ledger: Ledger, session: Session, server: str, specs: Sequence[ToolSpec]) -> None:
    """One that is held gets a card of its own, and those that it displaces lose their button. The rest share a DM."""
    known, digests = await _select(session, "WHERE server = %(server)s", {"server": server}), {s.digest for s in specs}
    news = [each for each in known if each.digest in digests]
    for each in news:
        kind = "tool_changed" if each.before else "tool_added"
        await ledger.record(session, kind, **_named(each), held=not each.accepted_at, difference=each.difference)
    names = {spec.own_name for spec in specs}
    cards = [each for each in known if not each.accepted_at and each.definition["name"] in names]
    await session.enqueue(*(job("define", each.id) for each in cards))
    if offered := [each for each in news if each.accepted_at]:
        text = "\n\n".join(f"{each.headline}\n{each.difference}" for each in offered)
        if len(text) > LONGEST_NEWS:
            text = f"{text[:LONGEST_NEWS]}…\n\n" + say("`countersign audit` has the rest.")
        await outbox.tell(session, ADMINS, f"tools:{offered[0].sighting}", text)


async def _select(session: Session, where: LiteralString, parameters: Parameters) -> list[Definition]:
    """In the order in which they were last seen."""
    rows = await session.rows(
        f"""SELECT id, digest, server, tool, definition, before, sighting, accepted_by, accepted_at,
                   NOT EXISTS (SELECT FROM definitions later WHERE (later.server, later.name) = (seen.server, seen.name)
                               AND later.sighting > seen.sighting) AS is_present
            FROM definitions seen {where} ORDER BY sighting""",
        parameters,
    )
    return [Definition(**row) for row in rows]


def _named(each: Definition) -> dict[str, Any]:
    return {"tool": each.tool, "server": each.server, "definition": each.digest}
