"""The parts of an action, in the order in which a call acquires them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from countersign.ledger.bypass import BrokenGlass, Grant
from countersign.ledger.held_back import HeldBack
from countersign.ledger.remark import Remark
from countersign.ledger.review import Review
from countersign.policy.autonomy.confidence import Confidence
from countersign.policy.model.tools import Mode
from countersign.text.i18n import Message, language


class Caller(BaseModel):
    """The program that made a call through the gateway."""

    client: str
    owner: str = ""  # the role that hears of the call, if no person asked for it
    fingerprint: str = ""  # of the call as it was submitted
    nonce: str = ""  # of the MCP request that stored the call, so that a duplicate can tell that it did not
    runs_it: bool = False  # the tool is one of `caller_tools`
    editable: bool = False  # and the caller has said that it will run the arguments that it is handed
    released_at: datetime | None = None  # by the end of a pause
    claimed_at: datetime | None = None
    claim: str = ""  # the digest of the claim's idempotency key


class Withheld(BaseModel):
    """What is kept off the card because it concerns a request with other readers. See `audience.py`."""

    has_words: bool = False  # earlier messages, or the agent's reason
    files: list[str] = []  # the ids of those among `attachments`
    later_files: list[str] = []  # and of those that came while it waited, which `later_attachments` leaves out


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


class Presentation(BaseModel):
    """What the tool's rules put on the card, for the current revision."""

    title: str = ""  # in the language of shared places
    titles: dict[str, str] = {}  # by language, if the policy gives one for each
    link: str = ""
    facts: dict[str, Any] = {}
    diffs: dict[str, list[str]] = {}  # the facts that are drawn as a diff, each with the arguments it stands for
    code: list[str] = []  # the arguments that hold SQL or a command
    locked: list[str] = []
    secret: list[str] = []

    @property
    def heading(self) -> str:
        """The title for the current reader."""
        return self.titles.get(language(), self.title)


class MovedPin(BaseModel):
    """A pinned fact that changed while the call waited."""

    name: str
    was: Any
    now: Any
    may_be_absent: bool = False  # None then means that it is not there, and not that it could not be read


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


class Grade(BaseModel):
    """Whether people found the agent's proposal right. A tool's accuracy is computed from these alone."""

    was_right: bool
    at: datetime
    by: str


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


class Outcome(BaseModel):
    """How the call ended, and who ended it if a person did.

    The bot's own words are a `Message`. A tool's or a person's are plain text, as is all that earlier releases stored.
    """

    at: datetime
    by: str = ""
    on_behalf_of: str = ""
    text: str | Message = ""  # the tool's answer, or a person's reason, or why it was denied
    cause: str | Message = ""  # why a call failed or is unknown, with none of the tool's words
