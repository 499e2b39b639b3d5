"""What the state machine expects of a total, from the bank's payments and its own notes."""

from countersign.ledger.action import NOT_SENT
from tests.ledger.oracle import BUDGET, FAY, SPENT
from tests.ledger.steps import step


class Budgets:
    """Part of the state machine."""

    @step(1, name=["one budget", "a budget each"], is_stale=[True, False], manner=["answers", "is late", "refuses"])
    def spend(self, name, is_stale, manner):
        """A total takes effect over calls that are approved already, or it has been in force all along."""
        self.change_policy("removed" if is_stale else name)
        self.submit([("X", 60), ("X", 60), ("Y", 60), ("X", 60)])
        self.change_policy(name)
        self.approve_everything_and_work([FAY] * (not is_stale), manner)

    def _check_the_total(self, made):
        """Calls made at once each saw all that counts, and the ones before them: no more, and no less."""
        if not self.rules.total or any(action.state == "denied" for action in made):
            return
        waiting = [(action.arguments["order_id"], action.arguments["amount"]) for action in self._actions(*NOT_SENT)]
        sent = {action.id for action in self._actions("running", "unknown", "done")}
        counted = waiting + [(it.order, it.amount) for it in self._in_the_window() if it.action_id in sent]
        for key in {self.rules.key(action.arguments["order_id"]) for action in made}:
            total = sum(amount for order, amount in counted if self.rules.key(order) == key)
            for action in sorted(made, key=lambda action: -action.shown.facts[SPENT]):
                if self.rules.key(action.arguments["order_id"]) == key:
                    assert action.shown.facts[SPENT] == total
                    total -= action.arguments["amount"]
        self.met["counted in a total"] += 1

    def _spent_with(self, payment):
        """The least that the total was as it started. One that started beside it, approved, may have been behind it."""
        others = [
            other.amount
            for other in self._in_the_window()
            if self.rules.key(other.order) == self.rules.key(payment.order)
            and not other.is_written_off
            and (other.action_id in self.sent_before or not self.notes[other.action_id].yeses)
        ]
        spent = payment.amount + sum(others)
        self.met["run over a total"] += bool(others) and BUDGET in self.rules.matching(
            0, 0, self.clock.now(), spent=spent
        )
        return spent

    def _in_the_window(self):
        notes = self.notes
        return [it for it in self.bank.payments if self._age(notes[it.action_id].sent_at) < self.rules.window]
