"""Any order of proposals, clicks on stale cards, races, sweeps, policy edits and claims keeps the promises.

It drives the real ledger on Postgres. What it expects comes from its own notes of who said what.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import count
from types import SimpleNamespace

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

from countersign.calls.intake import Intake
from countersign.calls.proposal import Proposal
from countersign.db.clock import Clock
from countersign.db.database import Database
from countersign.db.job import TryLater
from countersign.ledger import store
from countersign.ledger.change import Refused
from countersign.ledger.ledger import Ledger
from countersign.ledger.people import Person
from countersign.ledger.rules import decide, execute
from countersign.ledger.rules.decide import Decision
from countersign.policy.load import parse_policy
from countersign.policy.tool_spec import ToolSpec
from escalation.sweep import Sweep

ASKER, ANN, BOB, BOSS, NOBODY = "U0ASKER", "U0ANN", "U0BOB", "U0BOSS", "U0NOBODY"
ROLES = f"""
version: 1
approval_channel: C1
admins: [boss]
roles: {{agent: [{ASKER}, {ANN}, {BOB}], boss: [{BOSS}]}}
allow: [pay]
"""
GATES = """
defaults: {approvers: [agent], timeout_hours: 1, escalation_on_timeout: boss, expire_hours: 5}
gates:
  - {name: one, tools: [pay], gate_type: mandatory, condition: amount > 100}
  - {name: two, tools: [pay], gate_type: mandatory, condition: amount > 1000, approvals_required: 2}
"""
POLICIES = {
    "strict": parse_policy(ROLES + GATES),
    "lax": parse_policy(ROLES),
    "forbidding": parse_policy(ROLES + "gates: [{name: stop, tools: [pay], gate_type: deny, message: Not today}]"),
}
TOOLS = SimpleNamespace(specs={"pay": ToolSpec("pay", "Pay.", {"properties": {"amount": {"type": "integer"}}})})
ENDED = {"done", "failed", "rejected", "withdrawn", "expired", "denied"}

amounts = st.sampled_from([6000, 500, 5000, 50])
users = st.sampled_from([ANN, BOB, ANN, BOB, BOSS, ASKER, NOBODY])


class Directory:
    async def person(self, user):
        return Person(user, is_member=True)

    async def members(self, entry):
        return [await self.person(entry)]


class LedgerMachine(RuleBasedStateMachine):
    cards = Bundle("cards")  # an action as someone once saw it

    def __init__(self, wait, database, serials, runs):
        super().__init__()
        self.wait, self.database, self.serials, self.runs = wait, database, serials, runs
        self.ledger = Ledger(database, Directory(), Clock())
        self.intake = Intake(self.ledger, TOOLS, tracker=None)
        self.needed = {}  # approvals, by action
        self.yeses = defaultdict(set)  # who approved, by action, revision and amount
        self.sent, self.endings, self.trails = set(), {}, defaultdict(list)

    @initialize(target=cards)
    def begin(self):
        self.change_policy("strict")
        return multiple(self.submit(500), self.submit(5000), self.submit(7000))

    @rule(name=st.sampled_from(["strict", "lax", "strict", "forbidding"]))
    def change_policy(self, name):
        self.policy_name = name
        self.wait(self.ledger.adopt(POLICIES[name]))

    @rule(target=cards, amount=amounts)
    def submit(self, amount):
        asker = self.wait(self.ledger.identify(ASKER))
        proposal = Proposal("pay", {"amount": amount}, asker, call_key=str(next(self.serials)))
        first, replayed = self.together(self.intake.submit(proposal), self.intake.submit(proposal))
        assert first.id == replayed.id
        self.needed[first.id] = self.approvals_for(amount)
        return first

    @rule(target=cards, card=cards, who=st.lists(users, min_size=1, max_size=3))
    def approve(self, card, who):
        self.together(*(self._approve(card, user) for user in who))
        return self.wait(self.ledger.get(card.id))

    @rule(
        target=cards,
        card=cards,
        user=users,
        amount=amounts,
        rival=users,
        comes=st.sampled_from(["after", "before", "with"]),
    )
    def edit(self, card, user, amount, rival, comes):
        steps = [self._edit(card, user, amount), self._approve(card, rival)]
        for group in {"before": [steps[1:], steps[:1]], "with": [steps], "after": [steps[:1], steps[1:]]}[comes]:
            self.together(*group)
        return self.wait(self.ledger.get(card.id))

    @rule(card=cards, user=users, withdraws=st.booleans(), rival=users)
    def stop(self, card, user, withdraws, rival):
        click = self.wait(self._click(card, user))
        step = (
            partial(decide.withdraw, actor=click.actor)
            if withdraws
            else partial(decide.reject, decision=click, reason="no")
        )
        stopped, _ = self.together(self.ledger.change(card, step), self._approve(card, rival))
        if stopped:
            assert user == ASKER if withdraws else self._may_decide(user, stopped)
            self.endings[card.id] = "withdrawn" if withdraws else "rejected"

    @rule(hours=st.sampled_from([0.5, 1, 6]), sweeps=st.integers(0, 2))
    def pass_time(self, hours, sweeps):
        self.ledger.clock.skip(timedelta(hours=hours))
        self.together(*(Sweep(self.ledger).run() for _ in range(sweeps)))
        assert not sweeps or not self.wait(store.due(self.database, self.ledger.clock.now(), 1))

    @rule(outcome=st.sampled_from(["done", "failed", "unknown"]))
    def two_workers_try_everything(self, outcome):
        for action in self._actions():
            for claimed in filter(None, self.together(self._claim(action), self._claim(action))):
                assert action.id not in self.sent and action.id not in self.endings
                assert self.policy_name != "forbidding"
                assert (
                    len(self.yeses[action.id, claimed.revision, claimed.arguments["amount"]]) >= self.needed[action.id]
                )
                self.sent.add(action.id)
                self.runs.append(self.needed[action.id])
                self.wait(self.ledger.change(claimed, partial(execute.finish, state=outcome, text="")))

    @rule(card=cards, user=users, it_ran=st.booleans())
    def say_what_happened(self, card, user, it_ran):
        step = partial(decide.say_what_happened, actor=self.wait(self.ledger.identify(user)), it_ran=it_ran)
        if self.together(self.ledger.change(card.id, step))[0]:
            assert card.id in self.sent and user not in (ASKER, NOBODY)

    @invariant()
    def the_record_is_whole_and_nobody_waits_in_silence(self):
        for action in self._actions():
            trail, earlier = self.wait(store.events_of(self.database, action.id)), self.trails[action.id]
            assert trail[: len(earlier)] == earlier and trail[-1].state == action.state
            assert sum(event.kind == "running" for event in trail) == (action.id in self.sent)
            climbs = [(event.detail["gate"], event.detail["level"]) for event in trail if event.kind == "escalated"]
            assert len(climbs) == len(set(climbs))
            self.trails[action.id] = trail
            if action.state in ENDED or action.id in self.endings:
                assert self.endings.setdefault(action.id, action.state) == action.state
            if action.state in ("pending", "unknown"):
                assert action.due_at and action.places

    def teardown(self):
        self.two_workers_try_everything("done")
        for action in self._actions():  # or they would count as the asker's open requests in later examples
            boss = self.wait(self.ledger.identify(BOSS))
            self.together(
                self.ledger.change(action, partial(decide.withdraw, actor=self.wait(self.ledger.identify(ASKER))))
            )
            self.together(self.ledger.change(action, partial(decide.say_what_happened, actor=boss, it_ran=True)))

    def approvals_for(self, amount):
        return (amount > 100) + (amount > 1000) if self.policy_name == "strict" else 0

    def together(self, *steps):
        """Each one's result, or None if it was turned down."""

        async def attempt(step):
            with suppress(Refused, TryLater):
                return await step

        async def race():
            return await asyncio.gather(*map(attempt, steps))

        return self.wait(race())

    def _actions(self):
        return self.wait(store.select(self.database, "WHERE id = ANY(%(ids)s::bigint[])", {"ids": list(self.needed)}))

    def _may_decide(self, user, action):
        age = self.ledger.clock.now() - action.created_at
        return user in (ANN, BOB) or (user == BOSS and age >= timedelta(hours=1))

    async def _click(self, card, user):
        return Decision(await self.ledger.identify(user), card.revision, card.stage)

    async def _approve(self, card, user):
        after = await self.ledger.change(card, partial(decide.approve, decision=await self._click(card, user)))
        assert after.arguments == card.arguments
        assert self._may_decide(user, after)
        assert card.revision > 1 or self.ledger.clock.now() - card.created_at < timedelta(hours=5)
        self.yeses[card.id, card.revision, card.arguments["amount"]].add(user)

    async def _edit(self, card, user, amount):
        after = await self.intake.edit(card, await self._click(card, user), {"amount": amount}, saw_all=True)
        assert self._may_decide(user, after)
        is_new = amount != card.arguments["amount"]
        self.yeses[card.id, card.revision + is_new, amount].add(user)
        self.needed[card.id] = max(self.needed[card.id], self.approvals_for(amount) * is_new)

    async def _claim(self, action):
        claim = partial(execute.claim, revision=action.revision, writes=True, recheck=await self.intake.recheck(action))
        claimed = await self.ledger.change(action, claim)
        return claimed if claimed.state == "running" else None


def test_the_ledger_keeps_the_promises_in_any_order(database_url):
    runs = []  # the approvals that each needed
    with asyncio.Runner() as loop:
        database = loop.run(Database(database_url).__aenter__())
        try:
            machine = partial(LedgerMachine, loop.get_loop().run_until_complete, database, count(), runs)
            search = settings(max_examples=80, stateful_step_count=15, phases=[Phase.generate])  # races do not shrink
            run_state_machine_as_test(machine, settings=search)
        finally:
            loop.run(database.__aexit__())
    assert any(runs), "no reviewed call ever ran, so the search proved nothing"
