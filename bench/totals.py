"""What a total costs with a million calls on record: python -m bench.totals

The calls are copies of one real refund, spread evenly over a year and over 10,000 customers.
"""

import asyncio
import time
from functools import partial
from itertools import count, islice
from statistics import median

from bench.scale import seconds_for
from bench.stage import stage
from countersign.calls.intake import Intake
from countersign.calls.proposal import Proposal
from countersign.db.database import Database
from countersign.ledger.action import Caller
from countersign.ledger.ledger import Ledger
from countersign.policy.load import parse_policy
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.clients import PERSONAL
from tests.harness.scripted_model import refund
from tests.harness.world import BASE_POLICY, JIWOO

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
    CREATE TEMP TABLE copy AS SELECT 1000000 + n AS id, now() - ({CALLS} - n) * interval '365 days' / {CALLS} AS moment,
        json_build_object('order_id', 'C' || n % {CUSTOMERS}, 'amount', 1, 'reason', 'late') AS arguments
        FROM generate_series(1, {CALLS}) n;
    INSERT INTO actions SELECT copy.id, NULL, NULL, copy.id, requester, tool, copy.arguments, state, revision, version,
        policy, moment, due_at, writes, was_right, graded_at, record FROM copy, actions;
    INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail)
        SELECT copy.id, version, moment, kind, state, actor, role, policy, detail
        FROM copy, events WHERE action IS NOT NULL ORDER BY copy.id;
    SET session_replication_role = DEFAULT"""


class Tools:
    """No call is sent, so the figures are the ledger's alone."""

    specs, held = {"issue_refund": ToolSpec("issue_refund", "", {"type": "object"})}, frozenset()


def policy_with(total):
    rules = f"tools: {{issue_refund: {{totals: {{it: {{{total}}}}}, show: [it.count]}}}}" if total else ""
    return parse_policy(BASE_POLICY.replace('"get_*"', "issue_refund") + rules)


async def main():
    async with stage() as world:
        await world.start(policy_with(None).source)
        await world.ask(refund(1))
        ledger, url = world.ledger, world.database_url
        requester = await ledger.identify(JIWOO)
        await world.stop()
        async with Database(url) as database:
            async with await database.connect() as connection:
                await connection.execute(FILL)
                await connection.execute("VACUUM ANALYZE")
            ledger = Ledger(database, ledger.directory, ledger.clock)
            intake, numbers = Intake(ledger, Tools(), tracker=None), count()
            propose = partial(Proposal, "issue_refund", requester=requester, caller=Caller(client=PERSONAL))
            print(f"{CALLS:,} calls on record{'to add, s':>15}{'calls in a sum':>16}{'a new call, ms':>16}")
            for name, total in TOTALS.items():
                adding, seconds = await seconds_for(ledger.adopt(policy_with(total))), []
                for number in islice(numbers, ROUNDS):
                    started = time.perf_counter()
                    action = await intake.submit(
                        propose({"order_id": f"C{number}", "amount": 1}, call_key=f"n{number}")
                    )
                    seconds.append(time.perf_counter() - started)
                counted = action.shown.facts.get("it.count", 0)
                print(f"{name:<25}{adding:>15.1f}{counted:>16,}{1000 * median(seconds):>16.1f}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
