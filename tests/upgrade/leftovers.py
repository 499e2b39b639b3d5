"""Puts back what a release left behind: its database, its messages in Slack, the company's data and the time."""

import json
import lzma
from copy import copy
from datetime import datetime

import psycopg

from sandbox.files import File
from sandbox.surfaces import Message, View
from tests.harness.world import PAT, ref_of
from tests.upgrade.release import HERE, RELEASES


def read(name, release=RELEASES[0]):
    """The text of one file of a release's fixture."""
    if (packed := HERE / release / f"{name}.xz").exists():
        return lzma.decompress(packed.read_bytes()).decode()
    return (HERE / release / name).read_text(encoding="utf-8")


def restore_database(url, release=RELEASES[0]):
    with psycopg.connect(url) as connection:
        connection.execute(read("database.sql", release).encode())


class Leftovers:
    """Finds each request by the name that the release's scenario gave its thread or its call."""

    def __init__(self, world, release):
        self._world, self.policy = world, read("policy.yaml", release)
        self.index, slack = json.loads(read("index.json", release)), json.loads(read("slack.json", release))
        self.alerts = slack["alerts"]
        self.threads = {thread["name"]: thread for thread in self.index["threads"]}
        self.calls = {call["name"]: call for call in self.index.get("calls", [])}

        world.clock.skip(datetime.fromisoformat(self.index["made_at"]) - world.clock.now())
        world.slack.now = world.clock.now
        self._messages = [self._restore_message(**message) for message in slack["messages"]]
        self._as_posted = [message.snapshot() for message in self._messages]
        for form in slack["forms"]:
            world.slack.show_modal(form["user"], self._view(**form))
        self.homes = {home["user"]: self._view(**home) for home in slack.get("homes", [])}
        world.slack.homes |= {user: copy(view) for user, view in self.homes.items()}
        for table, rows in json.loads(read("company.json", release)).items():
            world.company.sql(f"DELETE FROM {table}")
            for row in rows:
                columns, marks = ", ".join(row), ", ".join("?" * len(row))
                world.company.sql(f"INSERT INTO {table} ({columns}) VALUES ({marks})", *row.values())

    def _view(self, user, view):
        return View(self._world.slack.reader(user), user, view)

    def _restore_message(self, channel, ts, user, text="", files=(), **details):
        slack = self._world.slack
        owner = slack.dm(f"U{channel[1:]}").user if channel.startswith("D") else None
        kept = [
            slack.keep(File(each["name"], bytes.fromhex(each["hex"]), id=each["id"], channel=channel)) for each in files
        ]
        message = Message(slack.reader(owner), channel, ts, user, text, files=kept, **details)
        slack.histories[channel].by_ts[ts] = message
        slack.histories[channel].threads[message.thread_ts].append(message)
        slack.changed(message)
        return message

    async def start(self, policy=None):
        """Start today's replica, and let it finish the jobs that the release left. The agent is still paused."""
        await self._world.start(policy or self.policy, **self.index["agent"])
        await self._world.settle()
        return self

    async def resume(self):
        assert "resumed the agent" in (await self._world.slack.command(PAT, "resume")).plain
        await self._world.settle()

    def ref(self, name):
        """The id of the call, or of the thread's request: of several, the first that had not ended."""
        if name in self.calls:
            return self.calls[name]["ref"]
        requests = self.threads[name]["requests"]
        return min(requests, key=lambda ref: requests[ref] == "done")

    def posted(self, text, label, where):
        """The message with this text and this button as the release posted it, however it has been redrawn since."""
        channel = self._world.slack.find_channel(where).id
        found = [each for each in self._as_posted if each.channel == channel and text in each.plain]
        return [each for each in found if label in each.buttons][-1]

    def now(self, posted):
        """What has become of a message that `posted` gave."""
        return self._world.slack.histories[posted.channel].by_ts[posted.ts]

    def new_messages(self):
        """All that has been posted since the upgrade."""
        before, histories = set(self._messages), self._world.slack.histories.values()
        return [each for history in histories for each in history.by_ts.values() if each not in before]

    async def press(self, user, name, label, where="#approvals", form=None):
        """Press a button of the release's, and fill in the form that it opens."""
        assert await self._world.slack.click(user, self.posted(self.ref(name), label, where), label)
        if form:
            assert await self._world.slack.submit(user, form) == {}

    def card(self, name, where="#approvals"):
        """The request's one card there, as it is now."""
        ref = self.ref(name)
        (card,) = [card for card in self._world.cards(where) if ref in card.plain and ref_of(card) == ref]
        return card

    def said(self, name, where=None):
        return self._world.said(where or self.threads[name]["user"], self.threads[name]["ts"])

    def answers(self, name):
        """What the scripted model has answered in the thread."""
        return [text for text in self.said(name) if text.startswith(("Result", "Heard"))]

    def received(self, name):
        """The arguments of each time that the tool received the request, before the upgrade or after."""
        return [json.loads(row["arguments"]) for row in self._calls_of(name)]

    def approvers(self, name):
        """Who approved the request, and for whom, as the tool was told."""
        (call,) = self._calls_of(name)
        return [(each["id"], each.get("on_behalf_of")) for each in json.loads(call["approvers"])]

    def _calls_of(self, name):
        return self._world.company.sql("SELECT * FROM calls WHERE action_id = ?", self.ref(name))
