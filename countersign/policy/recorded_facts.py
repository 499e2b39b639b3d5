"""The facts of a recorded call, as another policy would have found them. Nothing is looked up again."""

from collections.abc import Mapping
from typing import Any

from countersign.policy.expressions import CannotEvaluate, evaluate, names_in
from countersign.policy.facts import LookUp
from countersign.policy.model.policy import Policy
from countersign.policy.parsers.diff import NoSuchFile
from countersign.policy.verdict import Call, is_offered

NEVER_RECORDED = "was never recorded for this call"


def recorded_answers(then: Policy, call: Call) -> LookUp:
    """Return a lookup function that answers from the facts recorded with a call, under the policy `then`.

    Facts are matched by tool and arguments, since today's policy may use a fact's name for something else.
    """
    looked_up = then.rules_for(call.tool).facts if is_offered(then, call.tool, call.requester["roles"]) else {}
    names: Mapping[str, Any] = call.names()
    new_files = {name for name, value in call.facts.items() if isinstance(value, dict) and value.get("is_new")}
    olds_of_new_files = [fact.diff[0] for name, fact in looked_up.items() if fact.diff and name in new_files]

    async def look_up(tool: str, values: dict[str, Any]) -> Any:
        for name, fact in looked_up.items():
            try:
                is_same = fact.tool == tool and values == {
                    key: evaluate(text, names) for key, text in fact.args.items()
                }
            except CannotEvaluate:
                continue
            if is_same and name in call.facts:
                return call.facts[name]
            if is_same and any(name in names_in(old) for old in olds_of_new_files):
                raise NoSuchFile(f"{tool} found no such file at the time")
            if is_same:
                raise CannotEvaluate(f"{tool} gave no answer at the time")
        raise CannotEvaluate(f"the answer of {tool} {NEVER_RECORDED}")

    return look_up
