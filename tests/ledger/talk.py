"""The state machine's step for questions, answers and notes. None of them may let a call run."""

from functools import partial

from countersign.ledger.rules import remarks
from tests.ledger.oracle import ANN, ASKER, BOB, FAY, NOBODY
from tests.ledger.steps import PICKS, step


class Talk:
    """Part of the state machine."""

    @step(2, pick=PICKS, asker=[ANN, ANN, FAY, ASKER, NOBODY], replier=[ASKER, ASKER, ANN], rival=[ANN, BOB, NOBODY])
    def talk(self, pick, asker, replier, rival):
        """A question twice at once, then its answer and a note while a rival approves. None is lost or doubled."""
        card, text = self._card(pick), f"Why {next(self.keys)}?"
        before = self.wait(self.ledger.change(card.id))
        ask = partial(remarks.ask, actor=self._actor(asker), text=text)
        was_asked = any(self.together(self.ledger.change(card, ask), self.ledger.change(card, ask)))
        assert not was_asked or self._has_a_say(card, asker)
        now, unmoved = self.wait(self.ledger.get(card.id)), {"state", "revision", "stage", "reviews"}
        assert now.model_dump(include=unmoved) == before.model_dump(include=unmoved)

        actor = self._actor(replier)
        answer = partial(remarks.answer, actor=actor, number=len(before.approval.remarks) + 1, text=text)
        note = partial(remarks.add_note, actor=actor, text=text)
        steps = [self.ledger.change(now, answer), self._approve(card, rival), self.ledger.change(now, note)]
        answered, _, noted = self.together(*steps)
        assert replier == ASKER or not (answered or noted)
        kept = [each.kind for each in self.wait(self.ledger.get(card.id)).approval.remarks if each.text == text]
        assert sorted(kept) == ["answer"] * bool(answered) + ["note"] * bool(noted) + ["question"] * was_asked
