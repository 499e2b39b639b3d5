"""People who ask and approve as fast as the bot lets them."""

import asyncio
import re
import time
from collections import defaultdict
from itertools import count

from tests.harness.world import MINA

REQUESTERS = 400  # enough to stay under the limit of messages a minute


class Crowd:
    def __init__(self, slack):
        self.slack, self._numbers = slack, count()
        self.people = [slack.add_person(f"U0LOAD{n}", f"Load{n} Test").id for n in range(REQUESTERS)]
        self._awaited = defaultdict(asyncio.Future)
        # Told of each post as it lands. Searching the sandbox would cost more than the bot does.
        post = slack.post
        slack.post = lambda *arguments, **details: self._noticed(post(*arguments, **details))

    def _noticed(self, message):
        if message.user == self.slack.bot_user_id:
            kind = "card" if message.channel == "C0APPROVALS" else "reply" if message.text.startswith("Result") else ""
            if kind and (order := re.search(r"N\d+", message.text)) and not self._awaited[kind, order[0]].done():
                self._awaited[kind, order[0]].set_result(message)
        return message

    async def approval(self):
        """Seconds from the DM to the card, plus those from the click to the reply."""
        number = next(self._numbers)
        order, started = f"N{number}", time.perf_counter()
        async with asyncio.timeout(120):
            await self.slack.send_dm(self.people[number % REQUESTERS], f"refund 500 {order}")
            card = await self._awaited["card", order]
            assert await self.slack.click(MINA, card, "Approve")
            await self._awaited["reply", order]
        del self._awaited["card", order], self._awaited["reply", order]
        return time.perf_counter() - started

    async def rate(self, total, at_once):
        """Approvals a second."""
        left, started = iter(range(total)), time.perf_counter()

        async def keep_asking():
            for _ in left:
                await self.approval()

        await asyncio.gather(*(keep_asking() for _ in range(at_once)))
        return total / (time.perf_counter() - started)


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]
