"""What the state machine expects of a total, from the bank's payments and its own notes."""

from fractions import Fraction

from countersign.ledger.action import NOT_SENT
from tests.ledger.oracle import BUDGET, FAY, SPENT, cost_of
from tests.ledger.steps import step

PLAIN = [("X", 60), ("X", 60), ("Y", 60), ("X", 60)]
ODD = [("X", 1), ("X", 2), ("Y", 2), ("X", 3)]  # their costs are negative, text, and a list, and come to just the limit


class Budgets:
    """Part of the state machine."""

    @step(
        2,
        name=["one budget", "a budget each"],
        calls=[PLAIN, ODD],
        is_stale=[True, False],
        manner=["answers", "is late", "refuses"],
    )
    def spend(self, name, calls, is_stale, manner):
        """A total takes effect over calls that are approved already, or it has been in force all along."""
        self.change_policy("removed" if is_stale else name)
        self.submit(calls)
        self.change_policy(name)
        self.approve_everything_and_work([FAY] * (not is_stale), manner)

    def _check_the_total(self, made):
        """Calls made at once each saw all that counts, and the ones before them: no more, and no less."""
        if not self.rules.total or any(action.state == "denied" for action in made):
            return
        waiting = [(action.arguments["order_id"], action.arguments["amount"]) for action in self._actions(*NOT_SENT)]
        sent = {action.id for action in self._actions("running", "unknown", "done")}
        counted = waiting + [
            (it.order, it.amount) for it in self._sent_within(self.rules.window) if it.action_id in sent
        ]
        for key in {self.rules.key(action.arguments["order_id"]) for action in made}:
            total = sum(cost_of(amount) for order, amount in counted if self.rules.key(order) == key)
            for action in sorted(
                made, key=lambda it: (-it.assessment.shown.facts[SPENT], -cost_of(it.arguments["amount"]) < 0)
            ):
                if self.rules.key(action.arguments["order_id"]) == key:
                    assert Fraction(str(action.assessment.shown.facts[SPENT])) == total
                    total -= cost_of(action.arguments["amount"])
        self.met["counted in a total"] += 1

    def _spent_with(self, payment):
        """The least that the total was as it started."""
        key, counted = self.rules.key, self._counted_before(self.rules.window)
        others = [cost_of(other.amount) for other in counted if key(other.order) == key(payment.order)]
        spent = cost_of(payment.amount) + sum(others)
        self.met["run over a total"] += bool(others) and BUDGET in self.rules.matching(
            0, 0, self.clock.now(), spent=spent
        )
        return spent

    def _counted_before(self, window):
        """What a call that starts now has surely counted. One that started beside it may have been behind it."""
        return [
            other
            for other in self._sent_within(window)
            if not other.is_written_off
            and (other.action_id in self.sent_before or not self.notes[other.action_id].yeses)
        ]

    def _sent_within(self, window):
        return [it for it in self.bank.payments if self._age(self.notes[it.action_id].sent_at) < window]
