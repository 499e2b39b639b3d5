"""The work that each release is given, up to the moment at which it is killed.

A release's `make.py` runs this in that release's Python, so `tests` and `sandbox` below are the release's own.
"""

import asyncio
import sqlite3
from contextlib import closing, contextmanager

from recording import save

try:
    from tests.harness.scripted_model import call, calling, refund
    from tests.harness.world import FELIX, HANA, JIWOO, MINA, OMAR, PAT, YUNA
except ImportError:  # 7ee83f2 kept them elsewhere
    from tests.scripted import call, calling, refund
    from tests.world import FELIX, HANA, JIWOO, MINA, OMAR, PAT, YUNA

AGENT = {"system_prompt": "You help the staff of Example Co."}  # a track record holds only under its own prompt
PERSONAL = "kim@example.com 고객에게 60,000원 환불해 주세요. 전화는 010-2345-6789"


class Scenario:
    """Leaves requests that were made by DM in every state. A later release's scenario adds to it."""

    def __init__(self, world):
        self.world, self.slack = world, world.slack
        self.threads = {}  # by the names that the test knows them by
        self.index = {"agent": AGENT}  # what else the test needs to know
        self.files = {}  # further files of the fixture, as bytes

    async def ask(self, name, *calls, text=None):
        """The card that follows in #approvals, if one does."""
        earlier = self.world.cards()
        self.threads[name] = await self.world.ask(*calls, text=text or f"Please see to this ({name})")
        return next((card for card in self.world.cards() if card not in earlier), None)

    async def begin(self, name, *script):
        """For work that will not end."""
        self.world.model.script.extend(script)
        self.threads[name] = await self.slack.send_dm(YUNA, f"Please see to this ({name})")

    async def reach(self, state):
        async def is_there():
            return (await self.world.action()).state == state

        await self.slack.until(is_there)

    async def job_is_queued(self, task):
        query = "SELECT 1 FROM procrastinate_jobs WHERE task_name = %(task)s AND status = 'todo' AND attempts > 0"
        await self.slack.until(lambda: self.world.sql(query, task=task))

    @contextmanager
    def company_stalled(self):
        """It receives a write, and carries it out only after the block."""
        with closing(sqlite3.connect(self.world.company.file)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    async def review_track_records(self):
        await self.world.replicas[0].tracker.review()

    async def settled_work(self):
        await self.ended_requests()
        await self.track_record()
        await self.pending_requests()
        await self.unknown_call()

    async def play(self, fixture):
        """Do all the work, and save it in the folder `fixture` while some is still in hand."""
        await self.settled_work()
        async with await self.world.ledger.database.connect() as row_holder:
            await self.work_in_hand(row_holder)
            assert not self.slack.refusals and not self.world.model.complaints
            await save(self, fixture)

    async def ended_requests(self):
        world = self.world
        done = await self.ask("done", refund(order_id="C002", reason="for [MASKED_EMAIL_1]"), text=PERSONAL)
        await world.click(MINA, done, "Approve")
        await world.click(MINA, await self.ask("failed", refund(order_id="C001")), "Approve")
        await world.fill(MINA, await self.ask("rejected", refund()), "Reject", {"Reason": "사진이 없어요"})
        await world.fill(MINA, await self.ask("answered", refund()), "Respond", {"Answer": "Send a coupon."})
        await self.ask("withdrawn", refund())
        await world.click(JIWOO, self.slack.messages(JIWOO)[-1], "Withdraw")
        await self.ask("denied", refund(order_id="C004"))
        await self.ask("expired", refund(order_id="C009"))
        await world.skip(minutes=30)

    async def track_record(self):
        world, assignment = self.world, call("assign_asset", asset_id="LT-001", emp_id="24010104")
        for _ in range(2):
            await world.ask(*[assignment] * 10, text="Give LT-001 to 24010104", user=OMAR)
        for card in [card for card in world.cards() if "Looks right" in card.buttons]:
            await world.click(MINA, card, "Looks right")
        await self.review_track_records()
        await self.ask("shadowed", assignment)

    async def pending_requests(self):
        world = self.world
        await self.ask("paged", refund(order_id="C008"))
        await world.skip(hours=1)
        await self.ask("plain", refund(order_id="C011"))
        await world.click(FELIX, await self.ask("half a quorum", refund(order_id="C003")), "Approve")
        await world.fill(FELIX, await self.ask("edited", refund(order_id="C005")), "Edit", {"Amount": "55000"})
        await self.ask("first of two gates", refund(order_id="C006"))
        await world.click(MINA, await self.ask("second of two gates", refund(order_id="C007")), "Approve")
        await self.ask("pinned", refund(order_id="C012"))
        await self.ask("dm gate", call("request_business_trip", destination="부산", days=2))
        await self.ask("masked", refund(order_id="C013", reason="for [MASKED_EMAIL_1]"), text=PERSONAL)
        await self.ask("with a held message", refund(order_id="C014"))
        await world.say("Any news?", thread=self.threads["with a held message"])
        await world.click(MINA, await self.ask("parallel", refund(1000, "C015"), refund(order_id="C016")), "Edit")
        for name in ("to reject", "to answer", "to withdraw", "to escalate", "ignored"):
            await self.ask(name, refund())
        await self.slack.command(HANA, "away @alex until tomorrow")
        await self.ask("delegated", refund(order_id="C010"))

    async def unknown_call(self):
        card = await self.ask("unknown", call("approve_business_trip", trip_id="T001"))
        with self.company_stalled():
            await self.slack.click(MINA, card, "Approve")
            await self.reach("unknown")
        await self.world.settle()

    async def work_in_hand(self, row_holder):
        """From here on some job is always left, so nothing can wait for the world to settle."""
        world, slack = self.world, self.slack
        held = await self.ask("approved", refund(order_id="C017"))
        unpaged = await self.ask("page queued", refund(70_000, "C008"))

        running = await self.ask("running", refund(order_id="C018"))
        with self.company_stalled():
            await slack.click(MINA, running, "Approve")
            await self.reach("running")
            await row_holder.execute("BEGIN; SELECT FROM actions WHERE state = 'running' FOR NO KEY UPDATE")

        await self.begin("cut off after a call", calling(refund(1000, "C019")), asyncio.Event())
        await slack.until(lambda: not world.model.script)
        await self.begin("cut off before the model", asyncio.Event())
        await slack.until(lambda: not world.model.script)
        for name in ("cut off after a call", "cut off before the model"):
            await slack.wait_for(YUNA, "Working on it", self.threads[name])

        await slack.command(PAT, "pause")
        await slack.click(MINA, held, "Approve")
        await slack.wait_for(JIWOO, "paused the agent", self.threads["approved"])
        await slack.until(lambda: "paused the agent" in held.plain)

        slack.fail("pagerduty", "500", times=1000)
        await slack.click(MINA, unpaged, "Escalate")
        await self.job_is_queued("page")
        await slack.until(lambda: len(slack.mail) == 2)

        slack.fail("chat.postMessage", "500", times=1000)
        await self.begin("card queued", calling(refund(order_id="C020")))
        await self.job_is_queued("show")
        await self.begin("answer queued", "The release wrote this answer.")
        await self.job_is_queued("speak")
