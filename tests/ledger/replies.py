"""The state machine's reply of several writes: none starts ahead of an earlier one without the requester's Continue."""

from functools import partial

from countersign.conversations import turns
from countersign.conversations.leases import Lease
from countersign.db.job import job
from countersign.ledger import store
from countersign.ledger.action import NOT_SENT
from countersign.ledger.rules import decide
from countersign.ledger.rules.write_order import continue_anyway
from tests.ledger.oracle import ANN, ASKER, BOSS, CAT, FAY
from tests.ledger.stops import CONVERSATION

MOVES = ["approve"] * 5 + ["continue"] * 4 + ["withdraw", "pause", "settle", "wait"]
MANNERS = ["answers", "answers", "refuses", "loses its answer"]


class Replies:
    """Part of the state machine."""

    def play_a_reply(self, dice):
        self.change_policy("usual")
        self.wait(turns.receive(self.database, CONVERSATION, "0", ASKER, "Pay", self.clock.now(), ()))
        turn = self.wait(turns.begin_turn(self.database, Lease(CONVERSATION, None))).id
        amounts = [500, dice.choice([60, 500]), dice.choice([60, 500])]
        # The order is also the call's key, whose first part names the reply.
        ids = [self.wait(self._submit_in(turn, f"reply/{n}", amount)).id for n, amount in enumerate(amounts)]
        self.wait(self.database.enqueue(job("advance", CONVERSATION)))
        self.succeeded, self.went_wrong, self.waived = set(), set(), dict.fromkeys(ids)
        self.bank.on_arrival = partial(self._judge_the_order, ids)
        shown = []  # every held call as the requester once saw it, with what had gone wrong by then
        for move in ["approve", *dice.choices(MOVES, k=6)]:
            self.bank.manner = dice.choice(MANNERS)
            actions = self.wait(store.of_turn(self.database, turn))
            self.went_wrong |= {each.id for each in actions if each.state in ("withdrawn", "expired", "denied")}
            shown += [(each, set(self.went_wrong)) for each in actions if each.is_held_back]
            print("  reply:", move, self.bank.manner, [each.state for each in actions])
            self._make_a_move(move, dice, actions, shown)
            self.wait(self._run_jobs())
            for action in self.wait(store.of_turn(self.database, turn)):
                assert action.state != "approved" or (action.due_at and (action.is_held_back or self.is_paused))
            self.check()
        self._end_the_reply(turn)

    def _make_a_move(self, move, dice, actions, shown):
        unsent = [each for each in actions if each.state in NOT_SENT]
        if move == "approve":
            cards = [each for each in actions if each.state == "pending" and dice.random() < 0.7]
            self.together(*(self._approve(card, user) for card in cards for user in (ANN, CAT, FAY)))
        elif move == "continue" and shown:
            card, known = dice.choice(shown[-3:])
            user = dice.choice([ASKER, ASKER, ASKER, BOSS])
            press = partial(continue_anyway, actor=self._actor(user), number=card.execution.held_back.number)
            presses = self.together(self.ledger.change(card.id, press), self.ledger.change(card.id, press))
            assert sum(map(bool, presses)) <= (user == ASKER)
            if any(presses):
                self.waived[card.id] = known
        elif move == "withdraw" and unsent:
            self.together(self.ledger.change(unsent[0], partial(decide.withdraw, actor=self._actor(ASKER))))
            self.went_wrong.add(unsent[0].id)
        elif move == "pause":
            self.pause(not self.is_paused)
        elif move == "settle":
            self._confirm_unknown_calls(actions)
        elif move == "wait":
            self.pause(False)
            self.wait(self._run_jobs())
            self.pass_time(hours=dice.choice([1, 8 * 24]), sweeps=2)

    def _confirm_unknown_calls(self, actions):
        for action in (each for each in actions if each.state == "unknown"):
            self.together(
                self.ledger.change(action, partial(decide.say_what_happened, actor=self._actor(BOSS), it_ran=True))
            )
            self.succeeded.add(action.id)
            self.went_wrong.discard(action.id)

    def _end_the_reply(self, turn):
        actions = self.wait(store.of_turn(self.database, turn))
        withdraw = partial(decide.withdraw, actor=self._actor(ASKER))
        self.together(*(self.ledger.change(each, withdraw) for each in actions if each.state in NOT_SENT))
        self._confirm_unknown_calls(actions)
        self.pause(False)
        self.wait(self._run_jobs())
        assert not self.wait(turns.begin_turn(self.database, Lease(CONVERSATION, None)))
        self.bank.on_arrival, self.bank.manner = self._judge, "answers"
        self.met["skipped after a failure"] += any(each.was_skipped for each in actions)
        self.check()

    def _judge_the_order(self, ids, payment):
        """By the bank's own answers, and by what the requester knew when they pressed Continue."""
        self._judge(payment)
        this, known = payment.action_id, self.waived[payment.action_id]
        lacking = set(ids[: ids.index(this)]) - self.succeeded
        if lacking and (known is None or not lacking & self.went_wrong <= known):
            self.objections.append((payment, f"it comes after {lacking}, which did not succeed"))
        self.met["run on Continue"] += bool(lacking & self.went_wrong)
        self.met["run in its turn"] += this != ids[0] and not lacking
        (self.succeeded if self.bank.manner == "answers" else self.went_wrong).add(this)
