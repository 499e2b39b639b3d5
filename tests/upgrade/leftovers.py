"""Puts back what the release left behind: its database, its messages in Slack, the company's data and the time."""

import json
from datetime import datetime

import psycopg

from sandbox.surfaces import Message, View
from tests.upgrade.release import FIXTURE


def read(name):
    return (FIXTURE / name).read_text(encoding="utf-8")


def restore_database(url):
    with psycopg.connect(url) as connection:
        connection.execute(read("database.sql").encode())


class Leftovers:
    """Finds each thread by the name that `scenario.py` gave it."""

    def __init__(self, world):
        self._world = world
        index, slack = json.loads(read("index.json")), json.loads(read("slack.json"))
        self.agent, self.alerts = index["agent"], slack["alerts"]
        self.threads = {thread["name"]: thread for thread in index["threads"]}

        world.clock.skip(datetime.fromisoformat(index["made_at"]) - world.clock.now())
        world.slack.now = world.clock.now
        self._as_posted = [self._restore_message(**message).snapshot() for message in slack["messages"]]
        for form in slack["forms"]:
            world.slack.show_modal(form["user"], View(world.slack.reader(form["user"]), form["user"], form["view"]))
        for table, rows in json.loads(read("company.json")).items():
            world.company.sql(f"DELETE FROM {table}")
            for row in rows:
                columns, marks = ", ".join(row), ", ".join("?" * len(row))
                world.company.sql(f"INSERT INTO {table} ({columns}) VALUES ({marks})", *row.values())

    def _restore_message(self, channel, ts, user, text="", **details):
        slack = self._world.slack
        owner = slack.dm(f"U{channel[1:]}").user if channel.startswith("D") else None
        message = Message(slack.reader(owner), channel, ts, user, text, **details)
        slack.histories[channel].by_ts[ts] = message
        slack.histories[channel].threads[message.thread_ts].append(message)
        slack.changed(message)
        return message

    def ref(self, name):
        """The id of the thread's request: of several, the one that had not ended."""
        requests = self.threads[name]["requests"]
        return min(requests, key=lambda ref: requests[ref] == "done")

    def posted(self, text, label, where):
        """The message with this text and this button as the release posted it, however it has been redrawn since."""
        channel = self._world.slack.find_channel(where).id
        found = [each for each in self._as_posted if each.channel == channel and text in each.plain]
        return [each for each in found if label in each.buttons][-1]

    async def press(self, user, name, label, where="#approvals", form=None):
        """Press a button of the release's, and fill in the form that it opens."""
        assert await self._world.slack.click(user, self.posted(self.ref(name), label, where), label)
        if form:
            assert await self._world.slack.submit(user, form) == {}

    def card(self, name, where="#approvals"):
        """The request's one card there, as it is now."""
        (card,) = [card for card in self._world.cards(where) if self.ref(name) in card.plain]
        return card

    def said(self, name):
        return self._world.said(self.threads[name]["user"], self.threads[name]["ts"])

    def answers(self, name):
        """What the scripted model has answered in the thread."""
        return [text for text in self.said(name) if text.startswith(("Result", "Heard"))]

    def received(self, name):
        """The arguments of each time that the tool received the request, before the upgrade or after."""
        rows = self._world.company.sql("SELECT arguments FROM calls WHERE action_id = ?", self.ref(name))
        return [json.loads(row["arguments"]) for row in rows]
