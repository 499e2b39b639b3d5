"""A burst into one channel, with Slack's limits enforced: python -m bench.burst [SECONDS [REPLICAS]]

Meanwhile others ask in a quiet channel, requests of the busy one escalate, and its cards are approved.
Then the limits are lifted, and each of its cards must come once.
"""

import asyncio
import re
import sys
import time
from collections import defaultdict
from statistics import median

from bench.load import percentile
from bench.stage import scratch
from sandbox.directory import Channel
from tests.harness.cluster import BANK_POLICY, ESCALATING, EXPIRING, USUAL, running_cluster
from tests.harness.world import MINA, THEO

POLICY = BANK_POLICY.replace("expire_hours: 0.0006", 'channel: "#quiet"')
QUIET = EXPIRING  # the amount that now chooses the other channel
SECONDS_TO_ESCALATE = 0.0003 * 3600
REQUESTS, REQUESTERS = 150, 30


class Burst:
    def __init__(self, cluster):
        self.cluster, self.slack = cluster, cluster.slack
        self.seconds = defaultdict(list)

    async def another_channels_card(self, order):
        dm, card = await self.cluster.ask(order, amount=QUIET), await self.cluster.card(order, "#quiet")
        return float(card.ts) - float(dm.ts)

    async def escalation(self, order):
        await self.cluster.ask(order, amount=ESCALATING)
        card = await self.cluster.card(order, THEO)
        (row,) = await self.cluster.sql("SELECT created_at FROM actions WHERE arguments ->> 'order_id' = %s", order)
        return float(card.ts) - row["created_at"].timestamp() - SECONDS_TO_ESCALATE

    async def keep_timing(self, name, probe, every, seconds):
        probes = []
        for number in range(int(seconds / every)):
            probes.append(asyncio.create_task(probe(f"{probe.__name__[0].upper()}{number}")))
            await asyncio.sleep(every)
        self.seconds[name] = await asyncio.gather(*probes)

    def cards(self):
        return [
            (found[0], each) for each in self.slack.messages("#approvals") if (found := re.search(r"\bB\d+", each.text))
        ]

    async def keep_approving(self, dms, seconds):
        ends, approved, answers = time.monotonic() + seconds, set(), []
        while time.monotonic() < ends:
            for order, card in self.cards():
                if order not in approved:
                    approved.add(order)
                    answers.append(asyncio.create_task(self.approve(dms[order], card)))
            await asyncio.sleep(0.25)
        await asyncio.gather(*answers)

    async def approve(self, dm, card):
        clicked = time.time()
        assert await self.slack.click(MINA, card, "Approve")
        await self.slack.until(lambda: "Approve" not in card.buttons, 60)
        self.seconds["click to the card's update"].append(time.time() - clicked)
        reply = await self.slack.wait_for(dm.user, "Result", dm, 60)
        self.seconds["click to reply"].append(float(reply.ts) - clicked)

    async def play(self, watched):
        people = [self.slack.add_person(f"U0BURST{number}", "Made Up").id for number in range(REQUESTERS)]
        orders = [f"B{n}" for n in range(REQUESTS)]
        sending = [
            self.slack.send_dm(people[n % REQUESTERS], f"refund {USUAL} {each}") for n, each in enumerate(orders)
        ]
        dms = dict(zip(orders, await asyncio.gather(*sending), strict=True))
        await asyncio.gather(
            self.keep_timing("DM to another channel's card", self.another_channels_card, 1.5, watched),
            self.keep_timing("deadline to the escalation's DM", self.escalation, 3, watched),
            self.keep_approving(dms, watched),
        )
        self.calls, self.slack.limits.are_enforced = self.slack.calls.copy(), False
        self.cards_in_time = len(self.cards())
        await self.slack.until(lambda: len(self.cards()) >= REQUESTS, 120)
        assert sorted(order for order, _ in self.cards()) == sorted(orders) and not self.slack.refusals


async def main(seconds=60, replicas=2):
    with scratch() as (folder, url):
        async with running_cluster(folder / "bot", url, POLICY) as cluster:
            slack, burst = cluster.slack, Burst(cluster)
            slack.channels["C0QUIET"] = Channel("C0QUIET", "quiet", {slack.bot_user_id, MINA})
            await cluster.start(replicas)
            for number in range(2 * replicas):
                await burst.another_channels_card(f"WARM{number}")
            slack.calls.clear()
            slack.limits.are_enforced = True
            await burst.play(seconds)
    print(f"{f'{REQUESTS} requests at once, {replicas} replicas, s':<40}{'median':>8}{'p99':>8}{'of':>6}")
    for name, values in burst.seconds.items():
        print(f"{name:<40}{median(values):>8.2f}{percentile(values, 0.99):>8.2f}{len(values):>6}")
    taken = burst.calls - slack.limits.turned_away
    look_ups = slack.calls["conversations.history"] + slack.calls["conversations.replies"]
    print(f"{burst.cards_in_time} of its cards came under the limits, and the rest after. None came twice.")
    print(f"{taken['chat.postMessage']} posts, {taken['chat.update']} updates, {look_ups} look-ups.")
    print(f"429s: {dict(slack.limits.turned_away)}")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:3])))
