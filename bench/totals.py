"""What a total costs as calls pile up, and with a million on record: python -m bench.totals [growth | million]

The calls on record are copies of one real refund.
"""

import asyncio
import sys
import time
from contextlib import asynccontextmanager
from itertools import count
from statistics import mean, median

from bench.scale import seconds_for
from bench.stage import stage
from countersign.calls.intake import Intake
from countersign.calls.proposal import Proposal
from countersign.db.database import Database
from countersign.ledger.action_parts import Caller
from countersign.ledger.ledger import Ledger
from countersign.policy.load import parse_policy
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.clients import PERSONAL
from tests.harness.scripted_model import refund
from tests.harness.world import BASE_POLICY, JIWOO

PILES = (300, 3_000, 30_000)
CALLS, CUSTOMERS, ROUNDS = 1_000_000, 10_000, 100
TOTALS = {
    "no total": None,
    "a week, per customer": "per: order_id, hours: 168",
    "a day, one for all": "hours: 24",
    "a week, one for all": "hours: 168",
    "30 days, per customer": "per: order_id, hours: 720",
}
FILL = f"""
    SET session_replication_role = replica;  -- past the trigger that wants an action and its events in one statement
    CREATE TEMP TABLE copy AS
        SELECT 1000000 + n AS id, now() - ({{calls}} - n) * interval '{{span}}' / {{calls}} AS moment,
        json_build_object('order_id', 'C' || n % {CUSTOMERS}, 'amount', 1, 'reason', 'late') AS arguments
        FROM generate_series(1, {{calls}}) n;
    INSERT INTO actions SELECT copy.id, NULL, NULL, copy.id, requester, tool, copy.arguments, state, revision, version,
        policy, moment, due_at, writes, was_right, graded_at, record FROM copy, actions;
    INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail)
        SELECT copy.id, version, moment, kind, state, actor, role, policy, detail
        FROM copy, events WHERE action IS NOT NULL ORDER BY copy.id;
    SET session_replication_role = DEFAULT"""


class Tools:
    """No call is sent, so the figures are the ledger's alone."""

    specs, held = {"issue_refund": ToolSpec("issue_refund", "", {"type": "object"})}, frozenset()


def policy_with(rules=""):
    return parse_policy(BASE_POLICY.replace('"get_*"', "issue_refund") + f"tools: {{issue_refund: {{{rules}}}}}")


@asynccontextmanager
async def ledger_with(calls, span):
    """Yield a ledger with so many calls spread over the latest `span`, and a function that times more calls."""
    async with stage() as world:
        await world.start(policy_with().source)
        await world.ask(refund(1))
        ledger, url, numbers = world.ledger, world.database_url, count()
        asker = {"requester": await ledger.identify(JIWOO), "caller": Caller(client=PERSONAL)}
        await world.stop()

        async def time_calls(rounds=ROUNDS):
            """Return the milliseconds of each new call, and what the last one's card would show."""
            times = []
            for number in (next(numbers) for _ in range(rounds)):
                proposal = Proposal(
                    "issue_refund", {"order_id": f"C{number}", "amount": 1}, call_key=f"n{number}", **asker
                )
                started = time.perf_counter()
                action = await intake.submit(proposal)
                times.append(1000 * (time.perf_counter() - started))
            return times, max(action.assessment.shown.facts.values(), default=0)

        async with Database(url) as database:
            async with await database.connect() as connection:
                await connection.execute(FILL.format(calls=calls, span=span))
                await connection.execute("VACUUM ANALYZE")
            ledger = Ledger(database, ledger.directory, ledger.clock)
            intake = Intake(ledger, Tools(), tracker=None)
            yield ledger, time_calls


async def growth():
    """One requester's `last_24h`, over calls that have run and over calls that all still wait to."""
    policy = policy_with("show: [last_24h.amount]")
    print(f"{'last_24h':<12}{'calls in the sum':>18}{'no total, ms':>14}{'median, ms':>12}{'mean, ms':>10}")
    for pile in PILES:
        async with ledger_with(pile, "23 hours") as (ledger, time_calls):
            await ledger.adopt(policy_with())
            bare, _ = await time_calls()
            await ledger.adopt(policy)
            times, counted = await time_calls()
            print(
                f"{'ran':<12}{counted:>18,}{median(bare):>14.1f}{median(times):>12.1f}{mean(times):>10.1f}", flush=True
            )
    async with ledger_with(1, "1 hour") as (ledger, time_calls):
        await ledger.adopt(policy)
        counted = 2
        for pile in PILES:
            times, counted = await time_calls(pile - counted)
            last = times[-ROUNDS:]
            print(f"{'waiting':<12}{counted:>18,}{'':>14}{median(last):>12.1f}{mean(last):>10.1f}", flush=True)


async def million():
    """The calls are spread evenly over a year and over the customers."""
    async with ledger_with(CALLS, "365 days") as (ledger, time_calls):
        print(f"{CALLS:,} calls on record{'to add, s':>15}{'calls in a sum':>16}{'a new call, ms':>16}")
        for name, total in TOTALS.items():
            rules = f"totals: {{it: {{{total}}}}}, show: [it.amount]" if total else ""
            adding = await seconds_for(ledger.adopt(policy_with(rules)))
            times, counted = await time_calls()
            print(f"{name:<25}{adding:>15.1f}{counted:>16,}{median(times):>16.1f}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["growth", "million"]:
        asyncio.run({"growth": growth, "million": million}[part]())
