"""One request on the bundle's page: who allowed it, knowing what, under which rule, and what came of it."""

from typing import Any

from countersign.ledger.action import ref_of
from countersign.ledger.events.base import SYSTEM
from countersign.records.bundle_events import HISTORY_HEADINGS, Step, card_fields, history_row, time_of, words_of
from countersign.records.markup import Html, fields, joined, literal, literals, tag

_CLEARED = ("approved", "running", "handed_over", "unknown", "done", "failed")
_TURNED_DOWN = ("rejected", "answered", "withdrawn")


def request_section(action: int, steps: list[Step], is_open: bool) -> Html:
    proposed, started = _last(steps, "proposed"), _last(steps, "running")
    state = next((each.event.state for each in reversed(steps) if each.event.state), "")
    tool = proposed.tool if proposed else ""
    server = next((each.event.detail.get("server") for each in (started, proposed) if each), None)
    request = proposed.evidence.get("request", {}) if proposed else {}
    is_purged = bool(proposed and proposed.event.content is None)
    standing = standing_approvals(steps)
    deciders = [each for each in steps if each.event.kind in _TURNED_DOWN] or standing
    call = _last(steps, "proposed", "edited", "defaults_added")
    missing = "Erased by a purge." if is_purged else "Not recorded at the time."

    answers = fields(
        ("Asked by", _asker(proposed) if proposed else ""),
        ("Tool", joined(literal(tool), *([" on the server ", literal(server)] if server else [])) if tool else ""),
        ("Arguments", _arguments(call, missing)),
        *([] if deciders else words_of(request)),
        ("Allowed by" if state in _CLEARED else "Approvals", _allowed_by(standing, proposed, state)),
        ("Knowing", _knowing(deciders, missing)),
        ("Under", _rules(steps)),
        ("Outcome", _outcome(steps, state, missing)),
        ("Refused", joined(*(_refusal(each) for each in steps if each.event.kind == "refused"))),
    )
    warning = "" if proposed else "Its first event is missing from the record."
    warning = "Its content was purged. Who did what, and when, remains." if is_purged else warning
    headings = tag("tr", *(tag("th", heading) for heading in HISTORY_HEADINGS))
    history = tag("table", headings, *map(history_row, steps))
    names = dict.fromkeys(each.name(each.event.actor) for each in deciders if each.event.actor != SYSTEM)
    line = tag(
        "summary",
        tag("b", ref_of(action)),
        tag("span", time_of(steps[0].event.at), class_="quiet"),
        tag("bdi", _title(steps, request) or tool, class_="title"),
        tag("bdi", ", ".join(names)),
        tag("span", state.replace("_", " "), class_="state", title=state),
    )
    body = tag(
        "div",
        tag("p", warning, class_="warning") if warning else "",
        answers,
        tag("details", tag("summary", f"Its events: {len(steps)}"), history),
        id=ref_of(action),
    )
    return tag("details", line, body, class_="request", **({"open": ""} if is_open else {}))


def standing_approvals(steps: list[Step]) -> list[Step]:
    """The votes, grants and broken glass that nothing later has voided."""
    standing: list[Step] = []
    for step in steps:
        kind, detail = step.event.kind, step.event.detail
        of_its_gate = [each for each in standing if each.event.detail.get("gate") == detail.get("gate")]
        void = []
        if kind in ("voted", "grant_used", "glass_broken"):
            standing.append(step)
        elif kind == "edited" or (kind == "pending" and detail.get("changed")):
            void = [each for each in standing if each.event.kind != "grant_used"]
        elif kind == "grant_lifted":
            void = of_its_gate
        elif kind == "glass_mended":
            void = [each for each in of_its_gate if each.event.kind == "glass_broken"]
        elif kind == "gate_changed" and "roles" in detail:  # without `roles`, the old gate stays, and its votes too
            votes = [each for each in of_its_gate if each.event.kind == "voted"]
            void = [each for each in votes if each.event.actor not in detail["votes_kept"]]
        standing = [each for each in standing if each not in void]
    return standing


def _last(steps: list[Step], *kinds: str) -> Step | None:
    return next((each for each in reversed(steps) if each.event.kind in kinds), None)


def _title(steps: list[Step], request: dict[str, Any]) -> str:
    """An edit outdates it, and only a card of the edited call has the new one."""
    if not (edit := _last(steps, "edited")):
        return str(request.get("title", ""))
    cards = [each.evidence.get("card", {}) for each in reversed(steps)]
    return next((str(c.get("title", "")) for c in cards if c.get("revision") == edit.event.detail.get("revision")), "")


def _asker(proposed: Step) -> Html:
    client = proposed.event.detail.get("client")
    return joined(proposed.who, *([" through ", literal(client)] if client else []), _when(proposed))


def _arguments(call: Step | None, missing: str) -> Html:
    if not call:
        return Html()
    if "arguments" not in call.event.said:
        return _quiet(missing)
    edited = tag("p", "As edited by ", call.who) if call.event.kind == "edited" else ""
    return joined(literals(call.event.said["arguments"]) or _quiet("None."), edited)


def _allowed_by(standing: list[Step], proposed: Step | None, state: str) -> Html:
    if standing or not proposed or state not in _CLEARED:
        return joined(*map(_approval, standing))
    detail = proposed.event.detail
    if mode := detail.get("mode"):
        score = f", with a confidence of {detail['confidence']:.0%}" if detail.get("confidence") is not None else ""
        return joined("No person. The tool's autonomy let it run, in the mode ", literal(mode), score, ".")
    return joined("No person. The policy asked for no approval.")


def _approval(step: Step) -> Html:
    event = step.event
    how = Html()
    if event.kind == "grant_used":
        grant = str(event.detail["grant"])
        how = joined(", with the grant ", tag("a", grant, href=f"#{grant.partition('/')[0]}"), " of an earlier call")
    elif event.kind == "glass_broken":
        how = joined(", who broke the glass", *([": ", literal(event.said["text"])] if "text" in event.said else []))
    return tag("p", step.who, ", at the gate ", literal(event.detail.get("gate")), how, _when(step))


def _knowing(deciders: list[Step], missing: str) -> Html:
    """People who had the same card share one copy of it."""
    cards: dict[Html, dict[str, None]] = {}
    for step in (each for each in deciders if each.event.kind not in ("grant_used", "withdrawn")):
        card, name = step.evidence.get("card"), step.name(step.event.actor)
        if card and card["revision"] < step.event.detail.get("revision", 0):
            name += ", who approved by editing it,"
        cards.setdefault(card_fields(card) if card else Html(), {})[name] = None
    return joined(
        *(
            tag("div", tag("p", f"The card that {' and '.join(names)} decided on:"), card, class_="card")
            if card
            else _quiet(missing)
            for card, names in cards.items()
        )
    )


def _rules(steps: list[Step]) -> Html:
    """A request keeps each gate as it was when it gained it, so that is the policy to read."""
    gained_at: dict[str, Step] = {}
    for step in steps:
        kind, detail = step.event.kind, step.event.detail
        if kind in ("proposed", "denied", "pending", "gate_changed"):
            names = [detail["gate"]] if kind == "gate_changed" else detail.get("gates") or detail.get("gained") or []
            gained_at |= dict.fromkeys(names, step)
        elif "gate" in detail:
            gained_at.setdefault(detail["gate"], step)
    terms = {gate["name"]: gate for each in steps for gate in each.evidence.get("card", {}).get("gates", ())}
    rules = [_rule(name, step, terms.get(name, {})) for name, step in gained_at.items()]
    return joined(*rules) or joined("No gate, in " if _last(steps, "proposed") else "", steps[0].policy.link())


def _rule(name: str, gained_at: Step, terms: dict[str, Any]) -> Html:
    policy = gained_at.policy
    line = [tag("b", policy.title(name)), " (", literal(name), ") in ", policy.link(name)]
    if "standing_by_for" in terms:
        line += [". Its approvers stood by for ", literal(terms["standing_by_for"])]
    elif "condition" in terms:
        line += [". When ", literal(terms["condition"])]
    if terms:
        who = [*map(policy.title, terms.get("approvers", ())), *filter(None, [terms.get("approvers_from")])]
        line += [f". Approvals needed: {terms.get('needs', 0)}, from {' or '.join(who)}."]
    return tag("p", *line)


def _outcome(steps: list[Step], state: str, missing: str) -> Html:
    if state == "pending" or not (ending := _last(steps, state)):
        return joined("Still waiting for people." if state == "pending" else state.replace("_", " ").capitalize())
    event = ending.event
    by = [" by ", ending.who] if event.actor != SYSTEM else []
    verb = f"{ending.what}, as confirmed" if by and state in ("done", "failed") else ending.what
    lines = [tag("p", verb, *by, _when(ending))]
    if "text" in event.said:
        lines.append(tag("p", literal(event.said["text"])))
    elif state == "done" and not by:
        lines.append(_result(ending.evidence["result"]) if "result" in ending.evidence else _quiet(missing))
    if late := _last(steps, "late_answer"):
        lines.append(tag("p", f"The tool's late answer said otherwise: {late.event.detail['outcome']}", _when(late)))
    for step in (each for each in steps if each.event.kind == "glass_judged"):
        word = "justified" if step.event.detail["justified"] else "not justified"
        lines.append(tag("p", f"Breaking the glass was judged {word} by ", step.who, _when(step)))
    return joined(*lines)


def _result(result: dict[str, Any]) -> Html:
    size = f"{result['characters']:,} characters"
    if "text" not in result:
        return _quiet(f"Its answer ({size}) is withheld, as the policy keeps it off the card.")
    return joined(tag("p", literal(result["text"])), _quiet(f"The start of {size}.") if "sha256" in result else "")


def _refusal(step: Step) -> Html:
    event = step.event
    why = [": ", literal(event.said["text"])] if "text" in event.said else []
    more = " Their further attempts may not be recorded." if event.detail.get("at_limit") else ""
    return tag("p", step.who, " tried ", literal(event.detail["tried"]), *why, more, _when(step))


def _when(step: Step) -> Html:
    return tag("span", f" · {time_of(step.event.at)}", class_="quiet when")


def _quiet(text: str) -> Html:
    return tag("p", text, class_="quiet")
