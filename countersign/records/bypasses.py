"""Lists the calls that passed a gate through a grant or break-glass instead of a vote, from the audit events."""

from dataclasses import dataclass
from datetime import datetime

from countersign.db.database import Session

_BYPASSES = """
    SELECT event.action, tool, requester, min(at) AS at, detail ->> 'gate' AS gate, detail ->> 'grant' AS grant,
           array_agg(actor ORDER BY event.id) AS people, judged.by AS judged_by, judged.is_justified
    FROM events event JOIN actions ON actions.id = event.action LEFT JOIN LATERAL (
        SELECT actor AS by, (later.detail ->> 'justified')::boolean AS is_justified FROM events later
        WHERE later.action = event.action AND later.id > event.id AND later.kind = 'glass_judged'
          AND event.kind = 'glass_broken' AND later.detail ->> 'gate' = event.detail ->> 'gate'
        ORDER BY later.id LIMIT 1
    ) judged ON true
    WHERE at >= %(since)s AND kind IN ('grant_used', 'glass_broken')
    GROUP BY event.action, event.version, tool, requester, 5, 6, judged.by, judged.is_justified
    ORDER BY min(event.id)"""


@dataclass(frozen=True)
class Bypass:
    action: int
    tool: str
    requester: str
    at: datetime
    gate: str
    grant: str | None  # None for broken glass
    people: list[str]  # in whose name
    judged_by: str | None
    is_justified: bool | None


async def bypasses_since(session: Session, since: datetime) -> list[Bypass]:
    return [Bypass(**row) for row in await session.rows(_BYPASSES, {"since": since})]
