"""The ledger's state in a few numbers. Events are read only for a recent window, so years of them cost nothing."""

from dataclasses import dataclass
from datetime import datetime

from countersign.db.database import Session
from countersign.jobs.backlog import backlog

QUANTILES = [0.5, 0.9, 0.99]


@dataclass(frozen=True)
class Reading:
    open: dict[str, int]
    backlog: dict[str, int]
    breaches: int
    decision_seconds: dict[float, float]


async def read(session: Session, since: datetime) -> Reading:
    (row,) = await session.rows(
        """SELECT
            (SELECT json_object_agg(state, count) FROM (
                SELECT state, count(*) FROM actions WHERE state IN ('pending', 'unknown') GROUP BY 1) s) AS open,
            (SELECT count(*) FROM events WHERE at > %(since)s AND kind = 'breached') AS breaches,
            (SELECT percentile_cont(%(quantiles)s::float[]) WITHIN GROUP (ORDER BY extract(epoch FROM at - created_at))
             FROM events JOIN actions ON actions.id = action
             WHERE at > %(since)s AND kind IN ('approved', 'rejected', 'answered')) AS seconds""",
        {"since": since, "quantiles": QUANTILES},
    )
    seconds = dict(zip(QUANTILES, row["seconds"] or (), strict=False))
    return Reading(row["open"] or {}, await backlog(session), row["breaches"], seconds)
