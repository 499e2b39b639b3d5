"""The state machine's frozen sender, which loses its locks between its claim and its send."""

from functools import partial

from countersign.ledger.rules import decide
from tests.ledger.oracle import ANN, BOB, BOSS, CAT, FAY

WAKINGS = ["in time", "after a takeover", "after a person's word"]


class Sleepers:
    """Part of the state machine."""

    def freeze_a_sender(self, amount, wakes):
        """It may send the call only if the other replica has not yet found it without a sender."""
        self.work("answers")
        self.submit([("S", amount)])
        card = self.screens[-1]
        self.together(*(self._approve(card, user) for user in (ANN, BOB, CAT, FAY)))
        self.wait(self._freeze_and_wake(card, wakes))
        self.work("answers")

    async def _freeze_and_wake(self, action, wakes):
        sleeper, other = next(self.turns), next(self.turns)
        self.sent_before = set(self.sent)
        async with sleeper.frozen_after_claiming(action) as has_claimed:
            if not has_claimed:
                return
            if wakes != "in time":
                await other.executor.execute(action.id)
                self.sent.add(action.id)  # so the bank objects if it still comes
            if wakes == "after a person's word":
                await self._say_that_it_did_not_run(action)
        if wakes == "after a takeover":
            await self._say_that_it_did_not_run(action)  # which is refused unless the call is still unknown
        assert (await other.ledger.get(action.id)).state == ("done" if wakes == "in time" else "failed")
        self.met[f"woke {wakes}"] += 1

    async def _say_that_it_did_not_run(self, action):
        admin = await self.ledger.identify(BOSS)
        await self.ledger.change(action.id, partial(decide.say_what_happened, actor=admin, it_ran=False))
