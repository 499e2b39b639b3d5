"""What people do about each request, and their own notes of it, which owe nothing to the ledger."""

import asyncio
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

from sandbox.surfaces import Message, buttons_in
from tests.harness.cluster import BANK_POLICY, ESCALATING, EXPIRING, FREE, USUAL
from tests.harness.world import ALEX, GUEST, OUTSIDER, PAT, THEO

FOR_TWO = 900
POLICY = BANK_POLICY.replace(
    "gates:\n",
    f"gates:\n  - {{name: two, tools: [issue_refund], gate_type: mandatory, condition: amount > {FOR_TWO - 100}"
    " and amount < 1000, approvals_required: 2}\n",
)
TIMEOUT = 120  # seconds for each step, which outlasts any run of faults

# Each plot: how often, the amount, and its steps. A step is the buttons that are pressed at once, and by whom.
PLOTS = {
    "needs nobody": (6, FREE, []),
    "approved": (20, USUAL, [["first Approve"]]),
    "double click": (10, USUAL, [["first Approve", "first Approve"]]),
    "two approvers": (8, USUAL, [["first Approve", "second Approve"]]),
    "edited": (8, USUAL, [["first Edit"], ["second Approve"]]),
    "rejected": (6, USUAL, [["first Reject"], ["second Approve"]]),
    "withdrawn": (4, USUAL, [["requester Withdraw"], ["first Approve"]]),
    "approve or reject": (5, USUAL, [["first Approve", "second Reject"]]),
    "approve or edit": (5, USUAL, [["first Approve", "second Edit"]]),
    "approve or withdraw": (5, USUAL, [["first Approve", "requester Withdraw"]]),
    "no right": (5, USUAL, [["stranger Approve", "requester Approve"], ["first Reject"]]),
    "quorum": (5, FOR_TWO, [["first Approve", "first Approve"], ["second Approve"]]),
    "quorum, voided": (4, FOR_TWO, [["first Approve"], ["second Edit"], ["first Approve"], ["first Reject"]]),
    "approve or expire": (4, EXPIRING, [["first Approve"]]),
    "escalated": (3, ESCALATING, [["lead Approve"]]),
    "left waiting": (2, USUAL, []),
}


@dataclass
class Word:
    """A decision that someone sent."""

    user: str
    button: str
    amount: int  # the one that it approves
    has_the_right: bool
    sent_at: float = field(default_factory=time.time)
    acked_at: float | None = None


@dataclass
class Story:
    order: str
    plot: str
    amount: int
    dm: Message | None = None
    cards: list[Message] = field(default_factory=list)
    thread: list[Message] = field(default_factory=list)  # what the bot wrote to the requester
    words: list[Word] = field(default_factory=list)
    was_given_up: bool = False

    @property
    def approvals_needed(self):
        return {FREE: 0, FOR_TWO: 2}.get(self.amount, 1)

    @property
    def answers(self):
        return [message for message in self.thread if message.plain.startswith(("Result", "Sorry"))]

    def showing(self, button):
        return next((message for message in [*self.cards, *self.thread] if button in message.buttons), None)


class People:
    def __init__(self, cluster, teams):
        self.slack, self.bank, self.stories = cluster.slack, cluster.bank, []
        # Each team has approvers of its own, since a person has one form open at a time.
        self.teams = [
            [self.slack.add_person(f"U0{rank}{team}", f"{rank}{team} Test").id for rank in ("FIRST", "SECOND")]
            for team in range(teams)
        ]
        self.slack.groups["cs-agents"].members = [user for team in self.teams for user in team]
        self._cards, self._threads = defaultdict(list), defaultdict(list)
        post = self.slack.post
        self.slack.post = lambda *arguments, **details: self._noticed(post(*arguments, **details))

    def _noticed(self, message):
        if message.user == self.slack.bot_user_id and not message.visible_to:
            if message.blocks and message.blocks[0]["type"] == "header":
                self._cards[re.search(r"\bN\d+\b", message.plain)[0]].append(message)
            else:
                self._threads[message.channel].append(message)
        return message

    async def play(self, number, team, dice):
        (plot,) = dice.choices(list(PLOTS), [weight for weight, _, _ in PLOTS.values()])
        _, amount, steps = PLOTS[plot]
        requester, order = self.slack.add_person(f"U0ASKER{number}", f"Asker{number} Test").id, f"N{number}"
        story = Story(order, plot, amount, cards=self._cards[order], thread=self._threads[self.slack.dm(requester).id])
        self.stories.append(story)
        cast = {"first": team[0], "second": team[1], "requester": requester, "lead": THEO}
        cast["stranger"] = dice.choice([ALEX, GUEST, OUTSIDER])
        try:
            await self._act_out(story, cast, steps, dice)
        except TimeoutError:
            story.was_given_up = True

    async def _act_out(self, story, cast, steps, dice):
        text = f"refund {story.amount} {story.order} {dice.choice(['torn', 'slowly'])}"
        story.dm = await self.slack.send_dm(cast["requester"], text)
        if dice.random() < 0.1:
            await self.slack.redeliver(story.dm, everywhere=True)
        await _until(lambda: story.cards or story.answers or story.amount == FREE)
        if story.plot == "left waiting":
            return
        if story.plot == "escalated":
            await _until(lambda: story.answers or any(card.channel != "C0APPROVALS" for card in story.cards))
        await asyncio.sleep(dice.uniform(0, 3 if story.amount == EXPIRING else 0.3))
        # Later steps act on the card as it first was, like a phone that has not refreshed.
        card = story.cards[0].snapshot() if story.cards else None
        for step in steps if card else ():
            presses = [press.split() for press in step]
            await asyncio.gather(*(self._decide(story, card, role, cast[role], button) for role, button in presses))
        await self._see_it_end(story)

    async def _decide(self, story, card, role, user, button):
        """Like a person, it tries again until Slack shows no error, and never after that."""
        has_the_right = role in ("first", "second", "lead") or button == "Withdraw"
        word = Word(user, button, story.amount - 50 if button == "Edit" else story.amount, has_the_right)
        story.words.append(word)
        async with asyncio.timeout(TIMEOUT):
            while not await self._press(story, card, word) and story.showing("Approve"):
                await asyncio.sleep(0.5)

    async def _press(self, story, card, word):
        """True once there is no more to do."""
        slack, user, button = self.slack, word.user, word.button
        if button in ("Approve", "Withdraw"):
            if not (shown := card if button in card.buttons else story.showing(button)):
                return False
            if not await slack.press(user, shown, buttons_in(shown.blocks)[shown.buttons.index(button)]):
                return False
        else:
            slack.close_modal(user)
            if button == "Edit" and any("Edited by" in each.plain for each in story.cards):
                return True  # its ack was lost, but the card shows that it took effect
            if not (shown := story.showing(button)) or not await slack.click(user, shown, button):
                return False
            form = slack.modals.get(user)
            if not form or re.search(r"A-\d+", str(form.raw))[0] not in card.plain:
                return False  # refused, or a form that an earlier try opened late
            if await slack.submit_view(form, {"Amount": str(word.amount)} if button == "Edit" else {"Reason": "no"}):
                return False
        word.acked_at = time.time()
        return True

    async def _see_it_end(self, story):
        """If the bot asks whether the call ran, an admin looks in the bank's record."""
        async with asyncio.timeout(TIMEOUT):
            while not story.answers:
                if asking := story.showing("It ran"):
                    await asyncio.sleep(1)
                    label = "It ran" if self.bank.paid(story.order) else "It did not run"
                    if label in asking.buttons:
                        await self.slack.click(PAT, asking, label)
                await asyncio.sleep(0.1)


async def _until(has_happened):
    async with asyncio.timeout(TIMEOUT):
        while not has_happened():
            await asyncio.sleep(0.05)
