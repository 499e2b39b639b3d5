"""What became of each tool's calls, by origin. Postgres counts, so that a large ledger never has to fit in memory."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from countersign.db.database import Session
from countersign.ledger.events.base import SYSTEM
from countersign.ledger.store import READABLE_RECORD
from countersign.policy.model.policy import Policy
from countersign.policy.model.tools import Mode

# Every call has exactly one of these fates, so they add up to the volume.
FATES = (
    *("approved", "edited", "rejected", "granted", "break-glass", "unreviewed"),
    *("expired", "denied", "shadowed", "waiting", "other"),
)
BAND_EDGES = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 1.0)

_FIGURES = f"""
    WITH turns AS (
        -- A reopened request waited for nobody while it stood approved, as it may for days under a pause.
        SELECT action, at, kind IN ('approved', 'rejected', 'answered') AND actor <> %(system)s AS is_decision,
               lead(id) OVER call IS NULL AS is_last,
               CASE WHEN state = 'approved' THEN lead(at) OVER call - at END AS idle
        FROM events WHERE at >= %(since)s AND kind IN ('proposed', 'pending', 'approved', 'rejected', 'answered')
        WINDOW call AS (PARTITION BY action ORDER BY id)
    ), decisions AS (
        SELECT action, bool_or(is_decision) AS was_decided, coalesce(sum(idle), '0') AS idle,
               max(at) FILTER (WHERE is_decision AND is_last) AS decided_at
        FROM turns GROUP BY action
    ), history AS (
        SELECT action, count(*) FILTER (WHERE kind = 'breached') AS breaches,
               bool_or(kind = 'unknown') AS was_unknown,
               max(id) FILTER (WHERE kind = 'grant_used')
                   > coalesce(max(id) FILTER (WHERE kind = 'grant_lifted'), 0) AS is_granted,
               max(id) FILTER (WHERE kind = 'glass_broken')
                   > coalesce(max(id) FILTER (WHERE kind = 'glass_mended'), 0) AS is_broken
        FROM events WHERE at >= %(since)s AND kind IN (
            'unknown', 'breached', 'grant_used', 'grant_lifted', 'glass_broken', 'glass_mended')
        GROUP BY action
    ), calls AS MATERIALIZED (
        SELECT tool, coalesce(caller->>'client', '') AS client, state, breaches, was_unknown,
               decided_at - created_at - idle AS wait,
               (autonomy->'grade'->>'was_right')::boolean AS was_right,
               width_bucket((autonomy->'confidence'->>'score')::float, %(floors)s::float[]) AS band,
               CASE WHEN state IN ('rejected', 'expired', 'denied', 'shadowed') THEN state
                    WHEN state = 'pending' THEN 'waiting'
                    WHEN state IN ('answered', 'withdrawn') THEN 'other'
                    WHEN is_broken THEN 'break-glass'
                    WHEN is_granted THEN 'granted'
                    WHEN json_array_length(approval->'editors') > 0 THEN 'edited'
                    WHEN was_decided THEN 'approved'
                    ELSE 'unreviewed' END AS fate
        FROM actions LEFT JOIN history ON history.action = id LEFT JOIN decisions ON decisions.action = id,
             json_to_record({READABLE_RECORD}) AS fields(approval json, autonomy json, caller json)
        WHERE created_at >= %(since)s
    )
    SELECT * FROM (
        SELECT tool, client, coalesce(sum(breaches), 0)::int AS breaches,
               count(*) FILTER (WHERE state = 'handed_over') AS handed_over,
               count(*) FILTER (WHERE state = 'failed') AS failed,
               count(*) FILTER (WHERE state = 'unknown') AS unknown,
               count(*) FILTER (WHERE state <> 'unknown' AND was_unknown) AS once_unknown,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY wait) AS median,
               percentile_cont(0.9) WITHIN GROUP (ORDER BY wait) AS p90
        FROM calls GROUP BY tool, client
    ) AS times JOIN (
        SELECT tool, client, json_object_agg(fate, count) AS fates
        FROM (SELECT tool, client, fate, count(*) FROM calls GROUP BY tool, client, fate) AS counted
        GROUP BY tool, client
    ) AS fates USING (tool, client) LEFT JOIN (
        -- A client's calls say nothing of the built-in agent.
        SELECT tool, '' AS client, json_agg(ARRAY[band, graded, were_right] ORDER BY band) AS bands
        FROM (SELECT tool, band, count(*) AS graded, count(*) FILTER (WHERE was_right) AS were_right
              FROM calls WHERE client = '' AND band IS NOT NULL AND was_right IS NOT NULL
              GROUP BY tool, band) AS counted
        GROUP BY tool
    ) AS bands USING (tool, client)"""


@dataclass(frozen=True)
class Band:
    """The graded calls with a confidence from `low` up to `high`. Only the top band includes its `high`."""

    low: float
    high: float
    graded: int
    right: int

    @property
    def share_right(self) -> float:
        return self.right / self.graded


@dataclass
class ToolFigures:
    tool: str
    client: str = ""  # empty for the built-in agent, which alone has a mode and bands
    mode: Mode | None = None
    fates: Counter[str] = field(default_factory=Counter)
    median: timedelta | None = None  # of the time spent waiting for people, up to the decision that settled it
    p90: timedelta | None = None
    breaches: int = 0
    handed_over: int = 0  # to a caller that reports no result
    failed: int = 0
    unknown: int = 0  # nobody can say yet whether they ran
    once_unknown: int = 0  # and have since been settled
    bands: list[Band] = field(default_factory=list)

    @property
    def calls(self) -> int:
        return self.fates.total()


async def figures_since(session: Session, policy: Policy, since: datetime) -> list[ToolFigures]:
    """For each tool and origin that had calls, and each tool that has `autonomy`. The busiest come first."""
    tools = {
        (row["tool"], row["client"]): ToolFigures(
            row["tool"],
            row["client"],
            fates=Counter(row["fates"]),
            median=row["median"],
            p90=row["p90"],
            breaches=row["breaches"],
            handed_over=row["handed_over"],
            failed=row["failed"],
            unknown=row["unknown"],
            once_unknown=row["once_unknown"],
            bands=[Band(BAND_EDGES[n - 1], BAND_EDGES[n], graded, right) for n, graded, right in row["bands"] or ()],
        )
        for row in await session.rows(_FIGURES, {"since": since, "system": SYSTEM, "floors": list(BAND_EDGES[:-1])})
    }
    modes = {row["tool"]: row["mode"] for row in await session.rows("SELECT tool, mode FROM standings")}
    for tool, rules in policy.tools.items():
        if rules.autonomy:
            tools.setdefault((tool, ""), ToolFigures(tool)).mode = modes.get(tool, rules.autonomy.mode)
    return sorted(tools.values(), key=lambda figures: (-figures.calls, figures.tool, figures.client))
