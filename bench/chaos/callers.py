"""The ways by which a request comes. A plot is the same whichever it is."""

from typing import Protocol

from bench.chaos.other_agents import RunsItItself, ThroughHttp, ThroughMcp
from sandbox.surfaces import Message


class Caller(Protocol):
    """The requester's side of one request. It is made with the cluster and the requester's id."""

    is_acked: bool  # the bot has said that it has the request
    answers: list[str]  # how it ended, each time that the caller was told
    messages: list[Message]  # what the bot has written to the requester about it, in Slack

    async def ask(self, order, amount, reason, dice): ...

    async def withdraw(self) -> bool:
        """True if that was acked."""


class InSlack:
    """A DM to the built-in agent."""

    def __init__(self, cluster, requester, tool="issue_refund"):
        self._slack, self._requester, self._dm = cluster.slack, requester, None
        self._verb = tool.removeprefix("issue_")

    @property
    def is_acked(self):
        return bool(self._dm and self._dm.acked)

    @property
    def answers(self):
        return [message.plain for message in self.messages if message.plain.startswith(("Result", "Sorry", "Stopped"))]

    @property
    def messages(self):
        thread = self._slack.messages(self._requester, self._dm) if self._dm else []
        return [message for message in thread if message.user == self._slack.bot_user_id and not message.visible_to]

    async def ask(self, order, amount, reason, dice):
        self._dm = await self._slack.send_dm(self._requester, f"{self._verb} {amount} {order} {reason}")
        if dice.random() < 0.1:
            await self._slack.redeliver(self._dm, everywhere=True)

    async def withdraw(self):
        line = next((message for message in self.messages if "Withdraw" in message.buttons), None)
        return bool(line) and await self._slack.click(self._requester, line, "Withdraw")


def callers_for(plot):
    """A caller that runs the tool itself has a tool of its own, whose daily total is apart from the others'."""
    if plot.is_stopped:
        return [InSlack]
    if plot.shares == "grant":  # which is for one conversation, or one client
        return [ThroughHttp]
    may_run_it = (plot.requests == 1 or plot.shares == "customer") and "redeploy" not in plot.steps
    return [InSlack, InSlack, InSlack, ThroughMcp, ThroughHttp, *[RunsItItself] * may_run_it]
