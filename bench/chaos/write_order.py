"""Replies of three writes, whose first may fail. The bank's record shows whether a later one started out of turn."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from random import Random

from bench.chaos.callers import InSlack
from bench.chaos.people import TIMEOUT
from bench.chaos.plots import ticket_in
from tests.harness.bank_server import LATE_SECONDS
from tests.harness.cluster import FREE, USUAL
from tests.harness.world import MINA, PAT

FIRST_TICKET = 9_000_000  # which no story has
AMOUNTS = (USUAL, USUAL, FREE // 5)
FATES = ("refused", "late", "torn")  # of the first write: it fails, is unknown for a while, or succeeds


@dataclass
class Reply:
    tickets: list[str]
    continued_at: float = float("inf")  # when the requester first pressed Continue
    is_stuck: bool = True


class Replies:
    def __init__(self, cluster, seed):
        self._cluster, self._slack, self._dice = cluster, cluster.slack, Random(seed)
        self._played = []

    async def keep_playing(self, over):
        for number in count():
            if over.is_set():
                return
            reply = Reply([f"T{FIRST_TICKET + 3 * number + n}" for n in range(3)])
            self._played.append(reply)
            with suppress(TimeoutError):
                async with asyncio.timeout(TIMEOUT):
                    await self._play(reply, FATES[number % len(FATES)])
                reply.is_stuck = False

    def kept_their_order(self):
        """Print the counts, and return True if they are zero."""
        calls = {ticket_in(call["reason"]): call for call in self._cluster.bank.calls}
        early = sum(_started_out_of_turn(reply, calls) for reply in self._played)
        stuck = sum(reply.is_stuck for reply in self._played)
        continued = sum(reply.continued_at < time.time() for reply in self._played)
        print(f"{early:>5} writes started out of turn, in {len(self._played)} replies of three ({continued} continued)")
        print(f"{stuck:>5} such replies stuck")
        return not early and not stuck

    async def _play(self, reply, fate):
        slack, first = self._slack, reply.tickets[0]
        requester = slack.add_person(f"U0BATCH{first}", f"Batch{first} Test").id
        lines = [
            f"refund {amount} O{ticket} {fate if ticket == first else 'torn'} {ticket}"
            for amount, ticket in zip(AMOUNTS, reply.tickets, strict=True)
        ]
        caller = InSlack(self._cluster, requester)
        await caller.write("\n".join(lines))
        while not caller.answers:
            await asyncio.sleep(self._dice.uniform(0.2, 1))
            cards = [card for ticket in reply.tickets for card in self._cluster.cards(f"O{ticket}")]
            waiting = [card for card in cards if "Approve" in card.buttons]
            if waiting:
                await slack.click(MINA, self._dice.choice(waiting), "Approve")
            await self._say_what_ran(reply)
            for line in [each.snapshot() for each in caller.messages if "Continue" in each.buttons]:
                if "starts only if" in line.plain:
                    reply.continued_at = min(reply.continued_at, time.time())
                    await slack.click(requester, line, "Continue")

    async def _say_what_ran(self, reply):
        """The admin looks in the bank's record, once the bank has had the time to finish."""
        for ticket in reply.tickets:
            cards = [each for each in self._slack.messages(PAT) if f"O{ticket}" in each.plain]
            if asking := next((card.snapshot() for card in cards if "It ran" in card.buttons), None):
                await asyncio.sleep(1 + LATE_SECONDS)
                call = next((call for call in self._cluster.bank.calls if ticket in call["reason"]), None)
                await self._slack.click(
                    PAT, asking, "It ran" if _has_succeeded(call, time.time()) else "It did not run"
                )


def _has_succeeded(call, by):
    return bool(call) and not call["reason"].startswith("refused") and call["booked_at"] <= by


def _started_out_of_turn(reply, calls):
    """How many of its writes started before the earlier ones had succeeded. Continue excuses only an approved one."""
    found = [calls.get(ticket) for ticket in reply.tickets]
    return sum(
        not all(_has_succeeded(earlier, call["at"]) for earlier in found[:place])
        and not (call["countersign/approvers"] and reply.continued_at < call["at"])
        for place, call in enumerate(found)
        if call
    )
