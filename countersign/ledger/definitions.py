"""Store the history of each tool's definition, and which definitions are accepted."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, LiteralString

from psycopg.types.json import Json

from countersign.db.database import Database, Parameters, Session
from countersign.db.job import job
from countersign.ledger import outbox
from countersign.ledger.action import Action
from countersign.ledger.action_parts import MovedPin
from countersign.ledger.change import NotAllowed
from countersign.ledger.events.base import SYSTEM
from countersign.ledger.events.system import ToolAccepted, ToolAdded, ToolChanged, ToolHeld
from countersign.ledger.events.writer import write_under_last_policy
from countersign.ledger.ledger import Ledger
from countersign.ledger.origin import ADMINS
from countersign.policy.model.policy import Policy
from countersign.policy.tool_spec import ToolSpec
from countersign.policy.unattended import runs_unasked_by_glob
from countersign.text.exact_json import is_same
from countersign.text.i18n import Message, joined, message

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
    is_unreviewed: bool  # it came after its server was first seen, and no admin has accepted it
    is_present: bool

    @property
    def own_name(self) -> str:
        return str(self.definition["name"])

    def vouches_for(self, spec: ToolSpec) -> bool:
        """Whether this definition was accepted and reviewed, so that `spec`, another version of the tool, counts as
        known.

        A read-only definition does not count for a version that writes.
        """
        only_read = self.definition["annotations"].get("readOnlyHint")
        return bool(self.accepted_at) and not self.is_unreviewed and (spec.read_only or not only_read)

    @property
    def headline(self) -> Message:
        if self.before is None:
            return message("The server {server} has a new tool, {tool}.", server=self.server, tool=self.tool)
        return message("The server {server} has changed the tool {tool}.", server=self.server, tool=self.tool)

    @property
    def difference(self) -> str:
        """What changed, as diff lines that begin with - and +."""
        before = self.before or {key: self.definition[key] for key in ("server", "name")} | {"annotations": {}}
        return "\n".join(
            f"{sign} {change.name}: {json.dumps(value, ensure_ascii=False)}"
            for change in differences(before, self.definition)
            for sign, value in (("-", change.was), ("+", change.now))
            if value is not None
        )


def why_held(policy: Policy, spec: ToolSpec, history: Sequence[Definition]) -> Literal["", "on_tool_change", "glob"]:
    """Why a tool must wait for an admin, or "" if it need not. `history` is every definition that it has had."""
    if spec.run_by_caller:  # the operator wrote these definitions, in `caller_tools`
        return ""
    if policy.on_tool_change == "hold" and not any(each.accepted_at for each in history if each.digest == spec.digest):
        return "on_tool_change"
    is_known = any(each.vouches_for(spec) for each in history)
    return "glob" if not is_known and runs_unasked_by_glob(policy, spec.name) else ""


async def note(ledger: Ledger, server: str, specs: Sequence[ToolSpec]) -> None:
    """Record the tools that differ from when they were last seen, and tell the admins.

    A server's first listing, even an empty one, is accepted with no news.
    """
    async with ledger.database.exclusively("definitions") as session:
        first_sight = "INSERT INTO listed_servers VALUES (%(server)s) ON CONFLICT DO NOTHING RETURNING name"
        is_news = not await session.rows(first_sight, {"server": server}) and bool(server)
        known = await of_tools(session, specs)
        present = {each.digest for each in known if each.is_present}
        if not (unseen := [spec for spec in specs if spec.digest not in present]):
            return
        rows = []
        for spec in unseen:
            history = [each for each in known if each.own_name == spec.own_name]
            is_held = is_news and bool(why_held(ledger.policy, spec, history))
            rows.append(
                {"digest": spec.digest, "name": spec.own_name, "tool": spec.name, "definition": spec.definition}
                | {"before": _baseline(ledger.policy, spec, history), "is_held": is_held}
            )
        await session.rows(
            """INSERT INTO definitions
                   (digest, server, name, tool, definition, before, accepted_by, accepted_at, is_unreviewed)
               SELECT digest, %(server)s, name, tool, definition, before, CASE WHEN NOT is_held THEN %(by)s END,
                      CASE WHEN NOT is_held THEN %(now)s END, %(is_news)s
               FROM json_to_recordset(%(rows)s)
                   AS seen(digest text, name text, tool text, definition json, before json, is_held boolean)
               ON CONFLICT (digest) DO UPDATE SET sighting = DEFAULT, tool = excluded.tool, before = excluded.before""",
            {"server": server, "by": SYSTEM, "now": ledger.clock.now(), "is_news": is_news, "rows": Json(rows)},
        )
        if is_news:
            await _announce(ledger, session, server, unseen)


async def put_on_hold(ledger: Ledger, spec: ToolSpec) -> None:
    """Hold a tool and ask the admins, if it was offered with only a notice and a glob now lets it skip approval."""
    async with ledger.database.exclusively("definitions") as session:
        history = await of_tools(session, [spec])
        offered = next((each for each in history if each.digest == spec.digest and each.accepted_at), None)
        if not (offered and why_held(ledger.policy, spec, history)):  # another replica or an admin was first
            return
        before = _baseline(ledger.policy, spec, history)
        await session.rows(
            """UPDATE definitions SET accepted_by = NULL, accepted_at = NULL, tool = %(tool)s, before = %(before)s
               WHERE id = %(id)s""",
            {"id": offered.id, "tool": spec.name, "before": Json(before) if before else None},
        )
        await ledger.record(session, ToolHeld(tool=spec.name, server=offered.server, definition=offered.digest))
        await session.enqueue(job("define", offered.id))
        # Its card may be an old one, and an updated card notifies nobody.
        news = message(
            "{tool} is now on hold, since a glob in the policy would let it run with no card.", tool=spec.name
        )
        await outbox.tell(session, ADMINS, f"tool held:{offered.id}:{offered.accepted_at}", news)


def _baseline(policy: Policy, spec: ToolSpec, history: Sequence[Definition]) -> dict[str, Any] | None:
    """Return the last accepted definition, to show a change against.

    If a glob would let the tool run without approval, only a definition that was reviewed counts.
    """
    needs_review = runs_unasked_by_glob(policy, spec.name) and not any(each.vouches_for(spec) for each in history)
    accepted = [each for each in history if each.accepted_at and not (needs_review and each.is_unreviewed)]
    return accepted[-1].definition if accepted else None


async def accept(database: Database, which: int, by: str, role: str, now: datetime) -> None:
    async with database.exclusively("definitions") as session:
        held = await by_id(session, which)
        if held.accepted_at:
            raise NotAllowed(message("{tool} is already accepted. Nothing changed.", tool=held.tool))
        if not held.is_present:
            raise NotAllowed(message("{tool} has changed again since. Nothing was accepted.", tool=held.tool))
        await session.write(
            """WITH accepted AS (
                   UPDATE definitions SET accepted_by = %(by)s, accepted_at = %(now)s, is_unreviewed = %(by_itself)s
                   WHERE id = %(id)s)
               SELECT enqueue(%(jobs)s)""",
            {"id": which, "by": by, "now": now, "by_itself": by == SYSTEM},
            [job("define", which)],
        )
        accepted = ToolAccepted(actor=by, role=role, tool=held.tool, server=held.server, definition=held.digest)
        await write_under_last_policy(session, accepted, now)


async def by_id(session: Session, which: int) -> Definition:
    for found in await _select(session, "WHERE id = %(id)s", {"id": which}):
        return found
    raise NotAllowed(message("That change is not on record. Nothing was accepted."))


async def by_digests(session: Session, digests: Collection[str]) -> list[Definition]:
    return await _select(session, "WHERE digest = ANY(%(digests)s::text[])", {"digests": list(digests)})


async def of_tools(session: Session, specs: Collection[ToolSpec]) -> list[Definition]:
    """Every definition that these tools have had."""
    where = "WHERE (server, name) IN (SELECT * FROM unnest(%(servers)s::text[], %(names)s::text[]))"
    return await _select(session, where, {"servers": [s.server for s in specs], "names": [s.own_name for s in specs]})


async def on_hold(session: Session) -> list[Definition]:
    return [each for each in await _select(session, "WHERE accepted_at IS NULL", {}) if each.is_present]


async def behind(session: Session, action: Action, spec: ToolSpec) -> dict[str, Any]:
    """Return the definition of the tool that the call was judged under, or {} if that is not on record."""
    if action.assessment.definition == spec.digest:
        return spec.definition
    found = await by_digests(session, [action.assessment.definition])
    return found[0].definition if found else {}


async def _announce(ledger: Ledger, session: Session, server: str, specs: Sequence[ToolSpec]) -> None:
    """Record new and changed tools, and tell the admins.

    A tool on hold gets its own card, and the cards of its earlier held versions lose their button. The other tools
    share one DM.
    """
    known, digests = await _select(session, "WHERE server = %(server)s", {"server": server}), {s.digest for s in specs}
    news = [each for each in known if each.digest in digests]
    for each in news:
        kind, is_held = ToolChanged if each.before else ToolAdded, not each.accepted_at
        event = kind(tool=each.tool, server=server, definition=each.digest, held=is_held, difference=each.difference)
        await ledger.record(session, event)
    names = {spec.own_name for spec in specs}
    cards = [each for each in known if not each.accepted_at and each.own_name in names]
    await session.enqueue(*(job("define", each.id) for each in cards))
    if offered := [each for each in news if each.accepted_at]:
        await outbox.tell(session, ADMINS, f"tools:{offered[0].sighting}", _news(offered))


def _news(offered: Sequence[Definition]) -> Message:
    """Each tool's headline and difference, cut short where there is no more room."""
    parts, room = [], LONGEST_NEWS
    for each in offered:
        room -= len(str(each.headline)) + len("\n")
        difference = each.difference
        if len(difference) > room:
            parts.append(joined([each.headline, f"{difference[: max(room, 0)]}…"], "\n"))
            return joined([*parts, message("`countersign audit` has the rest.")], "\n\n")
        parts.append(joined([each.headline, difference], "\n"))
        room -= len(difference) + len("\n\n")
    return joined(parts, "\n\n")


async def _select(session: Session, where: LiteralString, parameters: Parameters) -> list[Definition]:
    """Return the matching definitions, in the order in which they were last seen."""
    rows = await session.rows(
        f"""SELECT id, digest, server, tool, definition, before, sighting, accepted_by, accepted_at, is_unreviewed,
                   NOT EXISTS (SELECT FROM definitions later WHERE (later.server, later.name) = (seen.server, seen.name)
                               AND later.sighting > seen.sighting) AS is_present
            FROM definitions seen {where} ORDER BY sighting""",
        parameters,
    )
    return [Definition(**row) for row in rows]


def differences(before: Mapping[str, Any], after: Mapping[str, Any], path: str = "") -> list[MovedPin]:
    """Return the nested keys whose values differ. None stands for a missing key, so a JSON null is given as "null"."""
    found = []
    for key in dict.fromkeys([*before, *after]):
        if key in before and key in after and before[key] is after[key]:
            continue  # the usual case: one definition, which need not be walked
        was, now = (("null" if side[key] is None else side[key]) if key in side else None for side in (before, after))
        if isinstance(was, dict) and isinstance(now, dict):
            found += differences(was, now, f"{path}{key}.")
        elif (key in before) != (key in after) or not is_same(before[key], after[key]):
            found.append(MovedPin(name=path + key, was=was, now=now, may_be_absent=True))
    return found
