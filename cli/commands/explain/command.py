"""`countersign explain`: what the policy would do with one call, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from cli.commands.explain.arguments import as_data, pairs, read_arguments, split_at_names
from cli.commands.explain.forecast import role_with_entries, timeline, with_its_title
from cli.commands.explain.requester import NOBODY_IN_PARTICULAR, client_of, requester_of
from cli.commands.explain.totals import is_of_a_total, total_lines, with_totals
from cli.formatting import Wording, through
from cli.resources import connected_tools, existing
from countersign.ledger.action import A_CLIENT, Action, Caller
from countersign.ledger.change import Change
from countersign.ledger.review import Review
from countersign.ledger.rules.admit import admit
from countersign.ledger.rules.break_glass import offered_gates
from countersign.policy.arguments import declared, resolved
from countersign.policy.attachments import ATTACHMENTS, COUNT, unless_taken
from countersign.policy.autonomy.modes import route, thresholds_for
from countersign.policy.expressions import CannotEvaluate
from countersign.policy.facts import gather_facts
from countersign.policy.load import load_policy
from countersign.policy.model.field_types import DM, REQUESTER, schedule_of
from countersign.policy.model.policy import Policy
from countersign.policy.model.tools import MODES, Autonomy
from countersign.policy.times import depends_on_the_time, times_read, zone_for
from countersign.policy.tool_spec import ToolSpec
from countersign.policy.verdict import Call, Verdict, evaluate, is_offered
from countersign.settings.agent_file import load_agent
from countersign.settings.errors import UsageError, did_you_mean
from countersign.text.plurals import counted
from countersign.tools.servers import ToolServers
from escalation.on_call import STANDS_FOR

_MEANINGS = {
    "run": "It runs at once.",
    "notify": "It runs at once, and a notice is posted in {places}.",
    "review": "It waits until every gate below is satisfied.",
    "deny": "{message}",
}


@dataclass(frozen=True)
class Question:
    """A call and its circumstances, as they were typed."""

    tool: str
    arguments: Sequence[str] = ()
    facts: Sequence[str] = ()
    requester: str | None = None
    roles: Sequence[str] = ()
    earlier: Sequence[str] = ()
    at: str | None = None
    client: str | None = None
    editable: bool = False


async def explain(folder: Path, question: Question) -> None:
    policy = load_policy(existing(folder) / "policy.yaml")
    agent, start = load_agent(folder / "agent.yaml", need_model=False), _start(policy, question)
    async with connected_tools(folder) as servers:
        spec = _spec(servers, question.tool)
        client = client_of(agent, spec, question.client, question.requester)
        requester = requester_of(policy, agent, client, question.requester, question.roles)
        arguments = read_arguments(spec, question.arguments)
        earlier = [read_arguments(spec, split_at_names(text)) for text in question.earlier]
        facts, moment, given = {}, policy.moment(start), pairs(question.facts)
        files = unless_taken(0, policy.rules_for(spec.name).facts, policy.totals_for(spec.name), declared(spec.schema))
        if files is not None and any(path.partition(".")[0] == ATTACHMENTS for path in given):
            files = _count_of_files(given.pop(COUNT, ""))
        if is_offered(policy, spec.name, requester["roles"]):
            bare = Call(spec.name, arguments, requester, moment=moment, attachments=files)
            facts = await _facts(policy, servers, bare, given)
    call = Call(spec.name, arguments, requester, facts, earlier, moment=moment, attachments=files)
    call = with_totals(policy, spec, call, given)
    wording = Wording(call, policy.rules_for(spec.name).secret)

    print(f"Call: {wording.call_line()}")
    if missing := [name for name in resolved(spec.schema, spec.schema).get("required", []) if name not in arguments]:
        print(f"Note: a real call also needs {', '.join(missing)}.")
    who = question.requester or NOBODY_IN_PARTICULAR
    if client:
        who = requester["id"] if requester["id"].startswith(A_CLIENT) else f"{who}, {through(client)}"
    print(f"Requester: {who}; roles: {', '.join(requester['roles']) or 'none'}")
    if depends_on_the_time(policy, spec.name):
        during = ", ".join(name for name in times_read(policy, spec.name) if moment.during[name])
        print(f"Time: {start:%a %Y-%m-%d %H:%M %Z}" + (f"; during {wording.text(during)}" if during else ""))
    for name, value in facts.items():
        if isinstance(value, CannotEvaluate):
            print(f"Fact: {name} is not known: {wording.text(str(value))}")
        else:
            print(f"Fact: {wording.values({name: value})}")
    for line in total_lines(policy, wording):
        print(line)
    caller = Caller(client=client, runs_it=spec.run_by_caller, editable=question.editable) if client else None
    print(*_account(policy, wording, evaluate(policy, call), caller, start), sep="\n")


def _spec(servers: ToolServers, tool: str) -> ToolSpec:
    if tool in servers.specs:
        return servers.specs[tool]
    troubles = "".join(f"\nThe server {name}: {problem}" for name, problem in servers.problems.items())
    raise UsageError(f"No connected server offers `{tool}`.{did_you_mean(tool, servers.specs)}{troubles}")


def _start(policy: Policy, question: Question) -> datetime:
    """When the call is made."""
    zone = zone_for(policy, question.tool)
    try:
        moment = datetime.fromisoformat(question.at) if question.at else datetime.now(zone)
    except ValueError:
        moment = None
    if moment is None or not 1970 <= moment.year < 3000:
        raise UsageError(f"--at cannot be `{question.at}`. Write 2026-12-24T17:00, or 2026-12-24T17:00+09:00.")
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _count_of_files(text: str) -> int:
    if not text.isdecimal():
        raise UsageError(f"Give the number of files as a whole number: --fact {COUNT}=2.")
    return int(text)


async def _facts(policy: Policy, servers: ToolServers, call: Call, given: dict[str, str]) -> dict[str, Any]:
    """Gather the facts one at a time, so that a field which is given reaches the facts that are derived from it."""

    async def look_up(tool: str, values: dict[str, Any]) -> Any:
        if tool == call.tool:
            raise CannotEvaluate(f"explain never calls {tool} itself. Give this fact with --fact")
        meta = {
            "countersign/action_id": f"explain/fact/{uuid4().hex[:12]}",
            "countersign/requester": {"id": call.requester["id"], "email": call.requester["email"]},
            "countersign/approvers": [],
        } | ({"countersign/client": call.requester["client"]} if call.requester["client"] else {})
        return await servers.look_up(tool, values, meta, policy.rules_for(tool).timeout_seconds)

    rules = policy.rules_for(call.tool)
    given = {path: text for path, text in given.items() if not is_of_a_total(policy, call.tool, path)}
    for name in (path.partition(".")[0] for path in given):
        if name not in rules.facts:
            raise UsageError(f"{call.tool} has no fact `{name}`.{did_you_mean(name, rules.facts)}")
    facts: dict[str, Any] = {}
    for name, fact in rules.facts.items():
        if name not in given:
            only_this = rules.model_copy(update={"facts": {name: fact}})
            facts = await gather_facts(
                only_this, call.arguments, call.requester, look_up, facts, call.moment, call.attachments
            )
        found = facts.get(name)
        for path, text in given.items():
            root, *fields = path.split(".")
            if root != name:
                continue
            if fields and isinstance(found, dict) and fields[0] not in found:
                raise UsageError(f"`{name}` has no field `{fields[0]}`.{did_you_mean(fields[0], found)}")
            facts[name] = _with_field(facts.get(name), fields, text)
    return facts


def _with_field(value: Any, fields: list[str], text: str) -> Any:
    if not fields:
        return text if isinstance(value, str) and text != "null" else as_data(text)
    others = value if isinstance(value, dict) else {}
    return others | {fields[0]: _with_field(others.get(fields[0]), fields[1:], text)}


def _account(
    policy: Policy, wording: Wording, verdict: Verdict, caller: Caller | None, start: datetime
) -> Iterator[str]:
    action = _as_admitted(policy, wording.call, verdict, caller, start)
    if verdict.findings:
        yield "\nGates"
    for finding in verdict.findings:
        gate = finding.gate
        yield f"  {gate.name} ({gate.gate_type}) {wording.finding(finding)}"
        if finding.matched is not False and gate.name in verdict.replaced:
            yield f"    replaced by {verdict.replaced[gate.name]}"
    meaning = _MEANINGS[verdict.outcome].format(places=", ".join(action.places), message=verdict.message)
    yield f"\nOutcome: {verdict.outcome}. {meaning}"
    if verdict.outcome == "deny" and not verdict.findings:
        yield _why_not_offered(policy, action.tool)
    if verdict.outcome != "deny" and (autonomy := policy.rules_for(action.tool).autonomy):
        yield from ["Autonomy does not apply to a client's call."] if caller else _autonomy(verdict, autonomy)
    if verdict.outcome != "deny" and action.is_run_by_caller:
        yield "Its caller runs it. The approval is handed over once, and lapses if it is not claimed in an hour."
    if action.reviews and action.shown.title:
        yield f"Card: {wording.text(action.shown.title)}"
    for review in action.reviews:
        yield f"\n{with_its_title(policy, review.gate.name)}"
        for line in [*_who_is_asked(policy, wording, action, review), *timeline(policy, review.ladder, start)]:
            yield f"  {line}"


def _autonomy(verdict: Verdict, autonomy: Autonomy) -> Iterator[str]:
    """The outcome in each mode that the tool may reach. Its present mode is in the database, which is not read."""
    yield f"Autonomy: the tool starts in {autonomy.mode}. By mode, the outcome is:"
    for mode in MODES[MODES.index(autonomy.mode) : MODES.index(autonomy.max_mode) + 1]:
        otherwise = route(verdict, autonomy, mode, None).outcome
        bars = [
            bar for bar in (thresholds_for(autonomy, mode).threshold, autonomy.advisory_threshold) if bar is not None
        ]
        outcomes = [(route(verdict, autonomy, mode, bar).outcome, bar) for bar in bars]
        better = [f"{outcome} from confidence {bar}, else " for outcome, bar in outcomes if outcome != otherwise]
        yield f"  {mode}: {''.join(better)}{otherwise}"


def _as_admitted(policy: Policy, call: Call, verdict: Verdict, caller: Caller | None, now: datetime) -> Action:
    """The action that the bot would store, in the tool's starting mode and with no confidence."""
    autonomy = None if caller else policy.rules_for(call.tool).autonomy
    action = Action(
        id=0,
        conversation="",
        turn=0,
        call_key="",
        requester=call.requester["id"],
        asker=dict(call.requester),
        caller=caller,
        tool=call.tool,
        arguments=dict(call.arguments),
        state="pending",
        policy=policy.digest,
        created_at=now,
        mode=autonomy.mode if autonomy else None,
    )
    admit(Change(action, policy, now.astimezone(UTC)), call, verdict, failures=0)
    return action


def _why_not_offered(policy: Policy, tool: str) -> str:
    if not policy.offers(tool):
        return "Neither `allow` nor a gate other than `deny` names it."
    needs = " and ".join(
        f"one of [{', '.join(users)}]" for users in (policy.users, policy.rules_for(tool).users) if users
    )
    return f"`users` asks for {needs}. Try --requester or --role."


def _who_is_asked(policy: Policy, wording: Wording, action: Action, review: Review) -> Iterator[str]:
    gate = review.gate
    people = [role_with_entries(policy, role) for role in gate.approvers]
    if gate.approvers_from:
        people.insert(0, f"{gate.approvers_from} ({wording.text(', '.join(review.named)) or 'nobody'})")
    yield f"Needs {gate.approvals_required} of: {', '.join(people) or 'nobody, since the policy has no `admins`'}"
    if review.unchecked:
        yield "It is asked because its condition cannot be evaluated."
    if waits_for := [name for name in gate.after if action.review(name)]:
        yield f"Asked after: {', '.join(waits_for)}. Its clocks start then; below, that is at once."
    channel = gate.channel or policy.approval_channel
    offers = [decision for decision in gate.decisions if decision != "edit" or not action.may_ignore_edits]
    yield f"Card goes to: {'each of them, by DM' if channel == DM else channel}; offers {', '.join(offers)}"
    if offers != gate.decisions:
        yield "It offers edit only if the caller accepts edits. Try --editable."
    if (grant := gate.grant) and review.takes_grants:
        same = f", with the same {', '.join(grant.same)}" if grant.same else ""
        yield f"An approver can also allow {grant.calls} later calls within {grant.minutes:g} min{same}."
    if glass := gate.break_glass:
        may = "may" if offered_gates(action, action.asker["roles"]) else "may not"
        judges = ", ".join(glass.review_by) or "an admin"
        yield f"Break glass: for {', '.join(glass.by)}, so this requester {may}. Then {judges} judges it."

    entries = {*review.named, *(entry for role in gate.approvers for entry in policy.roles.get(role, ()))}
    others = entries - {action.requester, action.asker["email"]}
    is_countable = not any(entry.startswith("@") for entry in others)
    if (
        is_countable
        and len(others) + (REQUESTER in gate.approvers and action.is_from_a_person) < gate.approvals_required
    ):
        then = "it steps up at once, ahead of the times below" if review.ladder.levels else "the admins are told"
        yield f"Too few people other than the requester can decide, so {then}."
    if schedules := sorted(filter(None, map(schedule_of, entries))):
        yield (
            f"Whoever is on call in {', '.join(schedules)} decides, and it moves at the handover. "
            f"If PagerDuty cannot be reached, the last known holder stands for {STANDS_FOR.seconds // 60} min."
        )
    for trigger in review.ladder.triggers:
        if trigger.max_retries and not action.caller:
            yield f"Starts at level 1 if the tool has failed {counted(trigger.max_retries, 'time')} in the turn."
