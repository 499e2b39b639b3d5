"""The state machine's steps for a seat that a PagerDuty schedule fills."""

from datetime import timedelta

from escalation.on_call import FRESH_FOR
from escalation.schedules import Shift, Unanswered
from tests.ledger.oracle import BOB, DEE, LAST_HOLDER_STANDS
from tests.ledger.steps import step


class PagerDuty:
    """It notes its own last answer, and so can say who should hold the seat."""

    def __init__(self, clock):
        self.clock, self.holder, self.is_down = clock, BOB, False
        self.last_answer = None, clock.now()

    async def read_shift(self, schedule):
        if self.is_down:
            raise Unanswered("It is down.")
        self.last_answer = self.holder, self.clock.now()
        return Shift([f"{self.holder.lower()}@example.com"], None)

    def seated(self):
        holder, at = self.last_answer
        if not self.is_down:
            return {self.holder}
        return {holder} if holder and self.clock.now() - at < LAST_HOLDER_STANDS else set()


class Rota:
    """Part of the state machine."""

    @step(2)
    def hand_over(self):
        self.pagerduty.holder = DEE if self.pagerduty.holder == BOB else BOB
        self.met["handover in an outage" if self.pagerduty.is_down else "handover"] += 1
        self._look_at_the_schedule(FRESH_FOR)

    @step(2, minutes=[0, 1, 10, 20])
    def lose_pagerduty(self, minutes):
        """It stays down. With 0 minutes, it is back."""
        self.pagerduty.is_down = bool(minutes)
        self._look_at_the_schedule(timedelta(minutes=minutes) or FRESH_FOR)
        if not self.pagerduty.seated():
            self.met["holder lapsed"] += 1
            news = [row["key"].partition(":")[0] for row in self.wait(self.database.rows("SELECT key FROM outbox"))]
            assert news.count("on-call-down") == news.count("on-call-back") + 1

    def _look_at_the_schedule(self, after):
        self.clock.skip(after)
        self.together(*(replica.on_call.look(replica.ledger) for replica in self.replicas))
        self.follow_the_people()
