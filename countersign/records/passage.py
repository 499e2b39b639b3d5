"""One call's way through its gates, retraced from what a purge leaves of its events."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from countersign.ledger.events.base import SYSTEM
from countersign.policy.model.gates import ApprovalGate

DECIDED = ("approved", "edited", "rejected")
KINDS = [
    *("proposed", "asked", "stranded", "escalated", "reassigned", "deciders_changed", "breached", "gate_changed"),
    *("voted", "edited", "rejected", "answered", "pending", "expired", "denied"),
    *("grant_used", "grant_lifted", "glass_broken", "glass_mended", "glass_judged", "graded", "done", "failed"),
]
_UNASKED = {"run": "unreviewed", "notify": "unreviewed", "shadow": "shadowed"}
_SUPERSEDED = re.compile(r"(.+) \(v\d+\)")  # a gate that changed under the call, kept beside today's


class Step(NamedTuple):
    kind: str
    at: float  # in seconds
    actor: str
    role: str
    detail: Mapping[str, Any]


@dataclass
class AtGate:
    fate: str = ""  # empty until the gate has had its say
    waited: float = 0
    breaches: int = 0
    needs: int = 1
    votes: int = 0
    edited_by: str = ""  # the last of its own approvers to edit
    was_asked: bool = False
    is_stranded: bool = False
    open_since: float | None = None
    joined: dict[str, float] = field(default_factory=dict)  # when each role or person was first brought in

    def close(self, at: float, fate: str = "") -> None:
        if self.open_since is not None:
            self.waited += at - self.open_since
        self.open_since, self.fate = None, fate


@dataclass
class Answer:
    """What one person did about the call, however many gates and revisions they did it for."""

    fate: str
    role: str
    took: float | None  # until their first answer
    for_another: bool


class Passage:
    def __init__(self, steps: Iterable[Step], state: str, held: Sequence[ApprovalGate] = ()) -> None:
        """`held` are the gates that the call has now. They are needed only if it has had a second revision."""
        self.gates = {gate.name: AtGate(needs=gate.approvals_required) for gate in held}
        self.answers: dict[str, Answer] = {}
        self.follow_ups: set[tuple[str, str]] = set()  # who, and the kind of event
        self._after = {gate.name: gate.after for gate in held}
        for step in steps:
            self._take(step)
        for name, gate in list(self.gates.items()):
            gate.fate = gate.fate or ("waiting" if state == "pending" and self._is_held(name) else "other")
            if (old := _SUPERSEDED.fullmatch(name)) and old[1] in self.gates:
                del self.gates[name]

    def _is_held(self, name: str) -> bool:
        return not self._after or name in self._after

    def _gate(self, name: str) -> AtGate:
        return self.gates.setdefault(name, AtGate())

    def _take(self, step: Step) -> None:
        match step.kind:
            case "proposed":
                for name in step.detail.get("gates", ()):
                    self._gate(name).fate = _UNASKED.get(step.detail["outcome"], "")
            case "denied":
                for name in step.detail.get("gates", ()):
                    self._gate(name).fate = "denied"
            case "pending":
                for name in step.detail.get("gained", ()):
                    if not self._gate(name).was_asked:
                        self.gates[name].fate = ""
                if step.detail.get("changed"):
                    self._void_votes(step.at)
            case "graded" | "glass_judged" | "done" | "failed":
                if step.actor != SYSTEM:
                    self.follow_ups.add((step.actor, step.kind))
            case _ if "gate" in step.detail:
                self._take_at(self._gate(step.detail["gate"]), step)

    def _take_at(self, gate: AtGate, step: Step) -> None:
        at, detail = step.at, step.detail
        match step.kind:
            case "asked":
                if not gate.is_stranded or gate.open_since is None:  # or else the requester has waited all along
                    gate.open_since = at
                gate.fate, gate.needs, gate.was_asked, gate.is_stranded = "", detail["needs"], True, False
                gate.joined = dict.fromkeys(detail["roles"], at)
            case "stranded":
                gate.is_stranded = True
            case "escalated":
                gate.joined.setdefault(detail["target"], at)
            case "reassigned":
                gate.joined[detail["to"]] = at
            case "deciders_changed":
                gate.joined |= dict.fromkeys(detail["added"], at)
            case "breached":
                gate.breaches += 1
            case "gate_changed":
                gate.votes = len(detail["votes_kept"])
            case "voted":
                self._count_vote(gate, step)
            case "edited":
                self._note_answer(gate, step, "edited")
                gate.edited_by = step.actor
                self._void_votes(at)
            case "rejected" | "answered":
                self._note_answer(gate, step, "rejected")
                gate.close(at, "rejected")
            case "expired":
                gate.close(at, "expired")
            case "grant_used":
                gate.close(at, "granted")
            case "glass_broken":
                gate.close(at, "break-glass")
            case "grant_lifted" | "glass_mended":
                gate.fate = ""

    def _count_vote(self, gate: AtGate, step: Step) -> None:
        self._note_answer(gate, step, "approved")
        if self.answers[step.actor].fate == "edited":  # the edit's event names only one of its editor's gates
            gate.edited_by = step.actor
        gate.votes, gate.was_asked = gate.votes + 1, True
        if gate.votes >= gate.needs:
            gate.close(step.at, "edited" if gate.edited_by else "approved")

    def _void_votes(self, at: float) -> None:
        """No event says that a gate is open again, unless it first has to wait for another."""
        voided = {name: gate for name, gate in self.gates.items() if gate.fate not in ("granted", "unreviewed")}
        for name, gate in voided.items():
            gate.close(at)
            gate.votes = 0
            if gate.edited_by and not self._is_held(name):  # the edit has put another gate in its place
                gate.fate = "edited"
            elif gate.was_asked and voided.keys().isdisjoint(self._after.get(name, ())):
                gate.open_since = at

    def _note_answer(self, gate: AtGate, step: Step, fate: str) -> None:
        took = None
        if gate.open_since is not None:
            took = step.at - max(gate.open_since, gate.joined.get(step.role, 0), gate.joined.get(step.actor, 0))
        answer = self.answers.setdefault(step.actor, Answer(fate, step.role, took, for_another=False))
        answer.fate = max(answer.fate, fate, key=DECIDED.index)
        answer.for_another |= "on_behalf_of" in step.detail
