"""The index behind the policy's `totals`.

A trigger gives each call an entry under every basis of its tool, and keeps the entry's time in step with the call's
state. The key and the numbers take the policy to work out, so they are filed here: with the call, by a replica that
knows the basis, or else later, from the record. No sum is given while an entry in its window is unfiled.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from decimal import Decimal

from psycopg.types.json import Json

from countersign.db.database import Database, Session, storable
from countersign.ledger import store
from countersign.ledger.action import Action
from countersign.ledger.recorded_entries import RecordedEntries
from countersign.policy.ladder import DAY
from countersign.policy.model.policy import Policy
from countersign.policy.totals import ERASED, UNPLACED, Basis, Entry, Sum, all_bases, own_bases
from countersign.policy.verdict import Call

BATCH = 200

# One statement, so that an entry which is filed meanwhile is seen either as unfiled or in its sum.
_SUMS = """
    WITH counted AS (
        SELECT key, numbers FROM total_entries
        WHERE basis = ANY(%(bases)s) AND key = ANY(%(keys)s) AND counts_from > %(since)s AND action <> %(id)s
          AND (counts_from < 'infinity' OR key = %(unplaced)s OR place < coalesce(
               (SELECT place FROM total_entries WHERE %(in_line)s AND action = %(id)s AND basis = ANY(%(bases)s)),
               place + 1))
    )
    SELECT key, NULL AS name, count(*)::numeric AS number FROM counted GROUP BY key
    UNION ALL
    SELECT counted.key, each.key, sum(each.value::numeric) FROM counted, jsonb_each_text(numbers) each GROUP BY 1, 2
    UNION ALL
    SELECT NULL, NULL, NULL
    WHERE (SELECT count(*) FROM total_bases WHERE basis = ANY(%(bases)s) AND is_filled) < cardinality(%(bases)s)
       OR (SELECT count(*) FROM total_entries
           WHERE basis = ANY(%(bases)s) AND key IS NULL AND counts_from > %(since)s) > 0"""
# An entry that gets a key goes to the back of that key's line. A lookup that fails does not take a known key away.
_FILE = """
    UPDATE total_entries entry SET key = filed.key, numbers = filed.numbers::jsonb, place = filed.place
    FROM (SELECT *, nextval('places_in_line') AS place FROM json_to_recordset(%(entries)s)
          AS given(action bigint, basis text, revision integer, key text, numbers json)) filed
    WHERE entry.action = ANY(%(ids)s)
      AND (entry.action, entry.basis, entry.revision) = (filed.action, filed.basis, filed.revision)
      AND (entry.key IS NULL OR filed.key NOT IN (entry.key, %(unplaced)s))"""
_FILL = """
    WITH entered AS (
        INSERT INTO total_entries (action, basis, revision, counts_from)
        SELECT id, %(basis)s, revision, counts_from(id, state, created_at) FROM actions
        WHERE tool = %(tool)s AND id IN (
            SELECT action FROM events WHERE at > %(since)s AND kind IN ('running', 'handed_over')
            UNION ALL SELECT id FROM actions WHERE state IN ('pending', 'unknown')
            UNION ALL SELECT id FROM actions WHERE state = 'approved')
        ON CONFLICT DO NOTHING
    )
    UPDATE total_bases SET is_filled = true WHERE basis = %(basis)s"""
_UNFILED = """
    SELECT action FROM total_entries WHERE basis = %(basis)s AND key IS NULL AND counts_from > %(since)s
    LIMIT %(batch)s FOR UPDATE SKIP LOCKED"""
# A basis outlives its policy by a day, for the replica that has yet to reload, and for an edit that is taken back.
_RETIRE = """
    WITH dropped AS (
        DELETE FROM total_bases WHERE basis <> ALL(%(bases)s) AND retired_at < %(long_ago)s RETURNING basis
    ), emptied AS (
        DELETE FROM total_entries WHERE basis = ANY(ARRAY(SELECT basis FROM dropped))
    )
    UPDATE total_bases SET retired_at = CASE WHEN basis <> ALL(%(bases)s) THEN coalesce(retired_at, %(now)s) END
    WHERE basis NOT IN (SELECT basis FROM dropped)"""


class Behind(Exception):
    """Some calls in a total's window are not filed yet. Leave its lock, `catch_up`, and count again."""


async def sums(
    session: Session, bases: Sequence[Basis], key: str, action: Action, now: datetime, in_line: bool
) -> dict[str, Sum]:
    """Those of the other calls that bear on this key. `in_line` leaves out the ones behind it that are not yet sent."""
    wanted = {"bases": [basis.digest for basis in bases], "keys": [key, UNPLACED, ERASED], "unplaced": UNPLACED}
    found: dict[str, Sum] = {}
    for row in await session.rows(_SUMS, wanted | {"since": now - bases[0].span, "id": action.id, "in_line": in_line}):
        if row["key"] is None:
            raise Behind
        part = Sum(int(row["number"])) if row["name"] is None else Sum(0, {row["name"]: Decimal(row["number"])})
        found[row["key"]] = found.get(row["key"], Sum()) + part
    return found


async def file(session: Session, policy: Policy, action: Action, call: Call) -> None:
    """File a stored call as it was just judged. Hold the locks of its keys."""
    if bases := own_bases(policy, action.tool):
        await _file(session, [(action, basis, basis.entry(call.arguments, call.names())) for basis in bases])


async def prepare(database: Database, policy: Policy, now: datetime) -> None:
    """Before a policy takes effect, so that no call has to wait while the record is read."""
    bases = all_bases(policy)
    await database.rows(_RETIRE, {"bases": [basis.digest for basis in bases], "now": now, "long_ago": now - DAY})
    await catch_up(database, policy, bases, now)


async def catch_up(database: Database, policy: Policy, bases: Collection[Basis], now: datetime) -> None:
    recorded, filed = RecordedEntries(policy), 0
    for basis in bases:
        await _add(database, basis, now)
        while batch := await _file_from_the_record(database, recorded, basis, now):
            filed += batch
    if filed > BATCH:  # or until autovacuum comes round, each sum is planned as if they were all still unfiled
        await database.rows("VACUUM ANALYZE total_entries")


async def forget_the_past(session: Session, now: datetime) -> None:
    """For a purge: the entries that no total counts any longer."""
    await session.rows(
        """DELETE FROM total_entries entry USING total_bases
           WHERE entry.basis = total_bases.basis AND counts_from <= %(now)s - span""",
        {"now": now},
    )


async def _add(database: Database, basis: Basis, now: datetime) -> None:
    wanted = {"basis": basis.digest, "tool": basis.tool, "span": basis.span, "since": now - basis.span}
    if await database.rows("SELECT 1 FROM total_bases WHERE basis = %(basis)s AND is_filled", wanted):
        return
    async with database.exclusively("adding a total") as session:
        # This waits out the writes whose trigger has not seen the basis, so that filling it sees them.
        await session.rows("LOCK total_bases")
        await session.rows(
            "INSERT INTO total_bases VALUES (%(basis)s, %(tool)s, %(span)s) ON CONFLICT DO NOTHING", wanted
        )
    async with database.exclusively(f"filing {basis.digest}") as session:
        await session.rows(_FILL, wanted)


async def _file_from_the_record(database: Database, recorded: RecordedEntries, basis: Basis, now: datetime) -> int:
    """One batch. Returns its size."""
    async with database.exclusively(f"filing {basis.digest}") as session:
        unfiled = await session.rows(_UNFILED, {"basis": basis.digest, "since": now - basis.span, "batch": BATCH})
        if not unfiled:
            return 0
        ids = [row["action"] for row in unfiled]
        found = await store.read(session, "WHERE id = ANY(%(ids)s) ORDER BY id", {"ids": ids})
        actions = [each if isinstance(each, Action) else _bare(each.outline) for each in found]
        entries = [(it, basis, await recorded.of(session, basis, it, it.arguments, it.facts)) for it in actions]
        await _file(session, entries)
        return len(entries)


def _bare(outline: Action) -> Action:
    """Of a record that cannot be read, the columns still give the arguments."""
    return outline.model_copy(update={"asker": {"id": outline.requester, "roles": []}})


async def _file(session: Session, filed: Sequence[tuple[Action, Basis, Entry]]) -> None:
    entries = [
        {"action": action.id, "basis": basis.digest, "revision": action.revision, "key": entry.key}
        | {"numbers": {storable(name): str(number) for name, number in entry.adds.numbers.items()}}
        for action, basis, entry in filed
    ]
    ids = [action.id for action, _, _ in filed]
    await session.rows(_FILE, {"entries": Json(entries), "ids": ids, "unplaced": UNPLACED})
