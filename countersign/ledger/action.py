"""An action is the record of one tool call, with all that people were asked about it and all that they said."""

import re
from datetime import datetime
from textwrap import shorten
from typing import Any, Literal

from pydantic import BaseModel, Field

from countersign.ledger.bypass import BrokenGlass, Grant
from countersign.ledger.held_back import HeldBack
from countersign.ledger.remark import Remark
from countersign.ledger.review import Review, Vote
from countersign.masking.redaction import HIDDEN as HIDDEN
from countersign.masking.redaction import Redaction, hide_credentials, redaction_of
from countersign.policy.autonomy.confidence import Confidence
from countersign.policy.model.escalation import EscalationLevel
from countersign.policy.model.tools import Mode
from countersign.text.retelling import retold_if_ours

State = Literal[
    "pending",
    "approved",
    "running",
    "unknown",
    "done",
    "failed",
    "rejected",
    "answered",
    "withdrawn",
    "expired",
    "denied",
    "shadowed",
    "handed_over",  # to a caller that runs the tool, and will not say how it went
]
A_CLIENT = "client:"  # how the id of a requester begins that is no person
WAITS_FOR_PEOPLE = ("pending", "unknown")
NOT_SENT = ("pending", "approved")
OPEN = ("pending", "approved", "running", "unknown")


class Notice(BaseModel):
    """Something that people must hear in a message of its own, since an updated card notifies nobody."""

    kind: Literal[
        "escalated",
        "reminder",
        "reopened",
        "asked",
        "stranded",
        "empty_level",
        "unknown",
        "undeliverable",
        "late_answer",
        "glass_broken",
        "glass_reminder",
        "unjustified",
        "held_back",
    ]
    gate: str = ""
    level: int = 0
    reason: str = ""
    raised_by: str = ""  # who pressed Escalate, and so need not be told
    people: list[str] | None = None  # None until the directory has said who they are
    by_dm: bool = False  # under each one's own copy of the card too, since they may not be in its channel


class Presentation(BaseModel):
    """What the tool's rules put on the card, for the current revision."""

    title: str = ""
    link: str = ""
    facts: dict[str, Any] = {}
    diffs: dict[str, list[str]] = {}  # the facts that are drawn as a diff, each with the arguments it stands for
    code: list[str] = []  # the arguments that hold SQL or a command
    locked: list[str] = []
    secret: list[str] = []


class Withheld(BaseModel):
    """What is kept off the card because it concerns a request with other readers. See `audience.py`."""

    has_words: bool = False  # earlier messages, or the agent's reason
    files: list[str] = []  # the ids of those among `attachments`
    later_files: list[str] = []  # and of those that came while it waited, which `later_attachments` leaves out


class MovedPin(BaseModel):
    name: str
    was: Any
    now: Any
    may_be_absent: bool = False  # None then means that it is not there, and not that it could not be read


class Outcome(BaseModel):
    at: datetime
    by: str = ""
    on_behalf_of: str = ""
    text: str = ""  # the tool's answer, or a person's reason, or why it was denied
    cause: str = ""  # why a call failed or is unknown, in the bot's own words and with none of the tool's

    @property
    def told(self) -> str:
        """The text for people: the bot's own words in their language, and anyone else's as they were written."""
        return self.text if self.by else retold_if_ours(self.text)


class Grade(BaseModel):
    """What people made of the call as the agent proposed it. Accuracy comes from these alone."""

    was_right: bool
    at: datetime
    by: str


class Caller(BaseModel):
    """The program behind a call that came through the gateway."""

    client: str
    owner: str = ""  # the role that hears of the call, if no person asked for it
    fingerprint: str = ""  # of the call as it was submitted
    nonce: str = ""  # of the MCP request that stored the call, so that an equal one knows that it has joined
    runs_it: bool = False  # the tool is one of `caller_tools`
    editable: bool = False  # and the caller has said that it will run the arguments that it is handed
    released_at: datetime | None = None  # by the end of a pause
    claimed_at: datetime | None = None
    claim: str = ""  # the digest of the claim's idempotency key


class Request(BaseModel):
    """Who asked, and in which words."""

    asker: dict[str, Any]  # `requester`, as conditions saw it
    asker_name: str = ""
    words: str = ""
    lead_up: list[str] = []  # and their earlier messages, if the request took several
    reason: str = ""  # the agent's
    attachments: int = 0  # the requester's files in the conversation, when the call was made
    later_attachments: int = 0  # those that came while it waited, which no condition counts
    withheld: Withheld = Withheld()


class Assessment(BaseModel):
    """What the policy found out about the call, and what it puts on the card."""

    definition: str = ""  # the digest of the tool that this revision is a call of
    facts: dict[str, Any] = {}
    first_facts: dict[str, Any] | None = None  # those of the first verdict, once they have been fetched again
    lookups: list[str] = []  # the keys of the lookups behind the facts
    pinned: dict[str, Any] = {}
    moved_pins: list[MovedPin] = []  # why this revision needs approval again
    shown: Presentation = Presentation()
    verdict: str = ""  # the outcome when it was first judged
    gates: list[str] = []  # and the gates behind that


class Approval(BaseModel):
    """What people were asked, and what they said and changed."""

    reviews: list[Review] = []
    stage: int = 0  # rises when a further gate is asked, so that a double click cannot answer two gates
    approved_at: datetime | None = None
    proposed: dict[str, Any] | None = None  # the model's arguments, once a person has changed them
    editors: list[str] = []  # who changed them, the latest last
    remarks: list[Remark] = []
    grants: list[Grant] = []  # that were given on its card
    broken_glass: list[BrokenGlass] = []


class AutonomyRecord(BaseModel):
    """What the tool's autonomy made of the call, and how people graded that."""

    mode: Mode | None = None  # the tool's, if it has `autonomy`
    routing: str = ""  # why that mode did with the call what it did: Routing.reason
    confidence: Confidence | None = None
    unsupported: list[str] = []  # the arguments whose id or amount is nowhere in the conversation
    graders: list[Review] = []  # who would have been asked, for a call that autonomy kept from review
    is_sampled: bool = False
    grade: Grade | None = None


class Execution(BaseModel):
    """What has kept an approved call from starting, and who may read its answer."""

    # "held": a pause has kept it from starting. "lifted": that hold ended, and the call then waited for something else.
    pause: Literal["none", "held", "lifted"] = "none"
    held_back: HeldBack | None = None  # behind an earlier write of the same reply
    has_no_admin: bool = False  # to say whether it ran, when we last looked
    shares_result: bool = False  # its tool had `show_result: true` when it answered

    @property
    def was_held(self) -> bool:
        return self.pause == "held"

    def lift_hold(self) -> None:
        if self.was_held:
            self.pause = "lifted"


class Delivery(BaseModel):
    """Who gets a card, and who must hear what."""

    places: list[str] = []  # the channels and people that get a card. Any other person's copy is closed
    unreachable: list[str] = []  # the places that Slack refused
    notices: list[Notice] = []
    has_siblings: bool = False  # its turn raised other requests
    was_paged: bool = False
    version: int = 0  # of its row in `deliveries`. 0 while it has none

    @property
    def needs_row(self) -> bool:
        return bool(self.version or self.places or self.unreachable or self.notices or self.has_siblings)


class Action(BaseModel):
    id: int
    conversation: str | None = None  # None for a client's call
    turn: int | None = None
    call_key: str  # names the call within its origin, so that a second submission finds the first
    requester: str
    tool: str
    arguments: dict[str, Any]
    state: State
    revision: int = 1
    version: int = 0
    policy: str
    created_at: datetime
    due_at: datetime | None = None
    writes: bool = True

    caller: Caller | None = None
    request: Request
    assessment: Assessment = Field(default_factory=Assessment)
    approval: Approval = Field(default_factory=Approval)
    autonomy: AutonomyRecord = Field(default_factory=AutonomyRecord)
    execution: Execution = Field(default_factory=Execution)
    is_erased: bool = False  # by a purge
    outcome: Outcome | None = None

    # A row of its own, with its own version. It is loaded with the action, since most readers need both.
    delivery: Delivery = Field(default_factory=Delivery, exclude=True)

    @property
    def ref(self) -> str:
        return ref_of(self.id)

    @property
    def title(self) -> str:
        """What is asked, in a line: the policy's title, or else the call itself."""
        values = (f"{name}={value}" for name, value in self.without_secrets(self.arguments).items())
        return self.assessment.shown.title or shorten(f"{self.tool} {', '.join(values)}"[:400], 120, placeholder=" …")

    @property
    def approvers(self) -> list[Vote]:
        return list({vote.by: vote for review in self.approval.reviews for vote in review.votes}.values())

    @property
    def open_questions(self) -> list[Remark]:
        answered = {remark.answers for remark in self.approval.remarks}
        questions = [
            remark for remark in self.approval.remarks if remark.kind == "question" and remark.number not in answered
        ]
        return questions if self.state == "pending" else []

    @property
    def approvers_words(self) -> str:
        """What the person who rejected it, cancelled it or responded to it wrote for the requester."""
        is_turned_down = self.state in ("rejected", "answered", "withdrawn")
        return self.outcome.text if is_turned_down and self.outcome and self.outcome.by != self.requester else ""

    @property
    def has_private_result(self) -> bool:
        """Whether its outcome may hold the tool's answer or error, which only the requester may read."""
        is_from_the_tool = self.outcome and not self.outcome.by and self.state in ("done", "failed", "unknown")
        return bool(is_from_the_tool) and not self.execution.shares_result

    @property
    def shared_ending(self) -> str:
        """Why it ended as it did, for anyone who may see its card. Empty for a call that is done."""
        if not self.outcome or self.state == "done":
            return ""
        return self.conceal(retold_if_ours(self.outcome.cause) if self.has_private_result else self.outcome.told)

    @property
    def redaction(self) -> Redaction:
        """The credentials in its arguments, and in those that an edit replaced."""
        return (
            redaction_of([self.arguments, self.approval.proposed])
            if self.approval.proposed
            else redaction_of(self.arguments)
        )

    @property
    def files_to_open(self) -> int:
        return self.request.attachments - len(self.request.withheld.files) + self.request.later_attachments

    @property
    def files_counted(self) -> int:
        """How many of the conversation's files it has either offered or withheld."""
        return self.request.attachments + self.request.later_attachments + len(self.request.withheld.later_files)

    @property
    def grants_used(self) -> list[str]:
        return [review.grant for review in self.approval.reviews if review.grant]

    @property
    def broke_glass(self) -> bool:
        return any(review.is_broken for review in self.approval.reviews)

    @property
    def has_waited(self) -> bool:
        """Whether it has waited for people, a pause or an earlier write. Slack shows only such calls."""
        was_asked = bool(self.approval.stage) or any(not review.grant for review in self.approval.reviews)
        return (
            was_asked
            or self.execution.pause != "none"
            or bool(self.execution.held_back and self.execution.held_back.number)
        )

    @property
    def unjudged_glass(self) -> list[BrokenGlass]:
        """It is judged once the call waits for no other gate."""
        return [] if self.state == "pending" else [glass for glass in self.approval.broken_glass if not glass.judgement]

    @property
    def waits_for_people(self) -> bool:
        return self.state in WAITS_FOR_PEOPLE or bool(self.unjudged_glass)

    @property
    def height(self) -> int:
        """It rises with every escalation."""
        return sum(review.position.level for review in self.approval.reviews)

    @property
    def is_from_a_person(self) -> bool:
        return not self.requester.startswith(A_CLIENT)

    @property
    def is_run_by_caller(self) -> bool:
        return bool(self.caller and self.caller.runs_it)

    @property
    def may_ignore_edits(self) -> bool:
        """Its caller would then run what nobody approved, so Edit is not offered."""
        return bool(self.caller and self.caller.runs_it and not self.caller.editable)

    @property
    def can_be_withdrawn(self) -> bool:
        """Whether it stays unsent for long enough to be worth a Withdraw button."""
        is_unclaimed = self.state == "approved" and self.is_run_by_caller
        return self.state == "pending" or self.is_held or self.is_held_back or is_unclaimed

    @property
    def went_unclaimed(self) -> bool:
        was_free = not (self.execution.was_held or self.expired_held_back)
        return self.state == "expired" and was_free and all(review.satisfied for review in self.approval.reviews)

    @property
    def is_held_back(self) -> bool:
        """Whether it waits behind an earlier write of its reply."""
        return self.state == "approved" and bool(self.execution.held_back and self.execution.held_back.is_waiting)

    @property
    def needs_continue(self) -> bool:
        return self.is_held_back and bool(self.execution.held_back and self.execution.held_back.needs_continue)

    @property
    def expired_held_back(self) -> bool:
        return self.state == "expired" and bool(self.execution.held_back and self.execution.held_back.is_waiting)

    @property
    def was_skipped(self) -> bool:
        """Whether it was ended unsent because an earlier write of its reply did not succeed."""
        return bool(self.execution.held_back and self.execution.held_back.was_skipped)

    @property
    def is_held(self) -> bool:
        return self.state == "approved" and self.execution.was_held

    @property
    def wants_grade(self) -> bool:
        return self.autonomy.is_sampled and self.autonomy.grade is None and self.state in ("done", "failed", "shadowed")

    def active_reviews(self) -> list[Review]:
        """Those that are not satisfied yet and wait for no other gate, or all of them if each waits for another."""
        unsatisfied = [review for review in self.approval.reviews if not review.satisfied]
        names = {review.gate.name for review in unsatisfied}
        # No one policy has such a circle, but a request can hold gates of several.
        return [review for review in unsatisfied if names.isdisjoint(review.gate.after)] or unsatisfied

    def decisions(self) -> set[str]:
        """What the card offers. Edit needs every gate's leave."""
        offered: set[str] = {decision for review in self.active_reviews() for decision in review.gate.decisions}
        if any(review.position.level < len(review.ladder.levels) for review in self.active_reviews()):
            offered.add("escalate")
        if self.may_ignore_edits or not all("edit" in review.gate.decisions for review in self.approval.reviews):
            offered.discard("edit")
        return offered

    def review(self, gate: str) -> Review | None:
        return next((review for review in self.approval.reviews if review.gate.name == gate), None)

    def level_of(self, notice: Notice) -> EscalationLevel | None:
        """The level that a notice of escalation announces, unless an edit has since replaced its gate."""
        review = self.review(notice.gate)
        if notice.kind == "escalated" and review and review.position.level >= notice.level:
            return review.ladder.level(notice.level)
        return None

    def without_secrets(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Arguments as people may read them: without `secret` ones, and without credentials inside the others."""
        shown = redaction_of(arguments).shown
        return {name: HIDDEN if name in self.assessment.shown.secret else value for name, value in shown.items()}

    def conceal(self, text: str) -> str:
        """The text without this call's secrets and credentials, and without anything that looks like a credential."""
        return hide_credentials(self.redaction.conceal(self.conceal_secret_arguments(text)))

    def conceal_secret_arguments(self, text: str) -> str:
        return conceal(text, [self.arguments.get(name) for name in self.assessment.shown.secret])


def conceal(text: str, secret: object) -> str:
    if isinstance(secret, dict | list):
        for part in secret.values() if isinstance(secret, dict) else secret:
            text = conceal(text, part)
    elif isinstance(secret, str | int | float) and not isinstance(secret, bool) and str(secret).strip():
        text = text.replace(str(secret), HIDDEN)
    return text


def ref_of(action_id: int) -> str:
    return f"A-{action_id}"


def parse_ref(text: str) -> int | None:
    """The id in "A-1042", however it was typed."""
    match = re.fullmatch(r"(?:a-?)?([0-9]{1,18})", text.strip(), re.IGNORECASE)
    return int(match[1]) if match else None
