"""Leaves work in every state, and saves what a kill -9 would leave of it. `release.py` runs this.

It runs in the release's Python, so every import below is the release's own, not today's.
"""

import asyncio
import json
import logging
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from approvals.database import embedded_postgres
from cli.logs import set_up_logs
from tests.company import Company
from tests.scripted import call, calling, refund
from tests.world import FELIX, HANA, JIWOO, MINA, OMAR, PAT, YUNA, World

from sandbox.slack import Sandbox

AGENT = {"system_prompt": "You help the staff of Example Co."}  # a track record holds only under its own prompt
PERSONAL = "kim@example.com 고객에게 60,000원 환불해 주세요. 전화는 010-2345-6789"
MESSAGE_FIELDS = ("channel", "ts", "thread_ts", "user", "visible_to", "text", "blocks", "metadata")


class Scenario:
    def __init__(self, world):
        self.world, self.slack = world, world.slack
        self.threads = {}  # by the names that the test knows them by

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
        await world.replicas[0].standings.review()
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

    async def save(self, folder):
        world, slack = self.world, self.slack
        (programs,) = await world.sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'")
        actions = await world.sql("SELECT conversation, 'A-' || id AS ref, state FROM actions ORDER BY id")
        threads = [
            {"name": name, "user": dm.user, "ts": dm.ts}
            | {"requests": {row["ref"]: row["state"] for row in actions if row["conversation"].endswith(dm.ts)}}
            for name, dm in self.threads.items()
        ]
        # Nothing below awaits, so the replica and the sandbox stand still, and all the files show one moment.
        messages = [message for history in slack.histories.values() for message in history.by_ts.values()]
        files = {
            "database.sql": dump(Path(programs["setting"], "pg_dump"), world.database_url),
            "index.json": as_json(made_at=world.clock.now().isoformat(), agent=AGENT, threads=threads),
            "slack.json": as_json(
                messages=[{key: value for key in MESSAGE_FIELDS if (value := vars(each)[key])} for each in messages],
                forms=[{"user": user, "view": view.raw} for user, view in slack.modals.items()],
                alerts=[page.body["dedup_key"] for page in slack.pages],
            ),
            "company.json": as_json(
                **{table: world.company.sql(f"SELECT * FROM {table}") for table in ("orders", "trips", "calls")}
            ),
        }
        for name, text in files.items():
            refuse_traces_of_this_machine(name, text)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")


def dump(pg_dump, database_url):
    """Plain statements, with none of psql's own commands, so that any client can restore it."""
    command = [pg_dump, "--inserts", "--no-owner", "--no-privileges", "--encoding=UTF8", database_url]
    script = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    script = re.sub(r"^(\\(un)?restrict .*|--\n-- .*\n--)\n+", "", script, flags=re.MULTILINE)
    heading = "-- Written by tests/upgrade/scenario.py: do not edit. All the data is made up.\n"
    return heading + re.sub(r";\n\n+", ";\n", script)


def as_json(**parts):
    """With each item of a list on one line."""

    def lines(part):
        if not isinstance(part, list):
            return json.dumps(part, ensure_ascii=False)
        return "[\n" + ",\n".join(json.dumps(item, ensure_ascii=False) for item in part) + "\n]"

    return "{\n" + ",\n".join(f'"{name}": {lines(part)}' for name, part in parts.items()) + "\n}\n"


def refuse_traces_of_this_machine(name, text):
    for trace in (str(Path.cwd()), f"{tempfile.gettempdir()}/", f"//{socket.gethostname()}", "127.0.0.1"):
        if trace in text or trace.encode().hex() in text:
            raise ValueError(f"{name} would hold {trace}, which must not be committed.")


async def play(fixture, scratch, database_url, company):
    slack = Sandbox()
    await slack.start()
    world = World(slack, company, database_url, scratch)
    await world.start((fixture / "policy.yaml").read_text(encoding="utf-8"), **AGENT)
    try:
        scenario = Scenario(world)
        await scenario.ended_requests()
        await scenario.track_record()
        await scenario.pending_requests()
        await scenario.unknown_call()
        async with await world.ledger.database.connect() as row_holder:
            await scenario.work_in_hand(row_holder)
            assert not slack.refusals and not world.model.complaints
            await scenario.save(fixture)
    finally:
        await world.stop()  # which gives the calls that hang 25 s
        await slack.stop()


def main():
    set_up_logs(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, embedded_postgres(Path(scratch)) as database_url:
        company = Company(Path(scratch))
        try:
            asyncio.run(play(Path(sys.argv[1]), Path(scratch), database_url, company))
        finally:
            company.kill()


if __name__ == "__main__":
    main()
