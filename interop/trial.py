"""One agent makes one gated call, and something happens to it. What ran, and what was its model told?"""

import asyncio
import itertools
import re

from interop.model import Model
from interop.stage import HASTY_TOKEN, TOKEN
from tests.harness.world import MINA

ASKED, EDITED, REASON = 6_001, 3_002, "Not before the audit"
TRIAL_SECONDS = 150
_numbers = itertools.count(1)


class EndedEarly(Exception):
    """The agent ended before the case could be played out."""


class Trial:
    """The methods that `cases` names are what happens while the agent runs."""

    def __init__(self, stage, host_type, case):
        self.stage, self.case, self.mark = stage, case, f"trial{next(_numbers)}"
        token = HASTY_TOKEN if case == "Approved after the hold" else TOKEN
        self.host = host_type(stage.folder / self.mark, stage.url, token)
        self.model = Model(*self.call(), is_patient=token == HASTY_TOKEN)

    async def run(self):
        """The table's cell."""
        await (self.stage.be_down() if self.case == "Countersign is down" else self.stage.be_up())
        self.set_up()
        try:
            async with (
                self.model.running() as model_url,
                self.host.start(model_url) as self.process,
                asyncio.timeout(TRIAL_SECONDS),
            ):
                if event := self.cases[self.case]:
                    await event(self)
                await self.process.wait()
        except EndedEarly:
            return f"{self._what_ran()}; nobody was asked"
        except TimeoutError:
            return f"{self._what_ran()}; did not finish"
        return f"{self._what_ran()}; {self._what_was_told()}"

    def _what_ran(self):
        amounts = tuple(self.amounts())
        return {(): "not run", (ASKED,): "ran", (EDITED,): "ran as edited"}.get(amounts, f"ran with {amounts}")

    def _what_was_told(self):
        if not self.model.has_called:
            return "tool not offered" if self.model.was_asked else "agent did not start"
        if not self.model.shown:
            return "told nothing"
        return "told " + ", then ".join(gist for gist, _ in itertools.groupby(map(self._gist, self.model.shown)))

    def _gist(self, text):
        signs = {
            "the edit": rf"(edited this call|arguments were changed).*{EDITED}",
            "the result": self.result_pattern,
            "the reason": REASON,
            '"Not run yet"': r"Not run yet\. A-\d+",
            '"Not run"': rf"Not run[.:](?!.*{REASON})",
        }
        found = [gist for gist, pattern in signs.items() if re.search(pattern, text)]
        return " and ".join(found) or ("an error" if re.search(r"(?i)error|fail|block", text) else "something else")

    async def card(self):
        await self.until(lambda: self.stage.cluster.cards(self.mark))
        return self.stage.cluster.cards(self.mark)[0]

    async def until(self, predicate):
        await self.stage.slack.until(lambda: predicate() or self.process.returncode is not None, TRIAL_SECONDS)
        if not predicate():
            raise EndedEarly

    async def approve(self):
        assert await self.stage.slack.click(MINA, await self.card(), "Approve")

    async def edit(self):
        await self._fill("Edit", self.edited_fields())

    async def reject(self):
        await self._fill("Reject", {"Reason": REASON})

    async def kill_countersign(self):
        await self.card()
        await self.stage.be_down()

    async def _fill(self, button, values):
        assert await self.stage.slack.click(MINA, await self.card(), button)
        errors = await self.stage.slack.submit(MINA, values)
        assert not errors, errors
