"""Which tools a glob would let run with no card."""

from itertools import product
from random import Random

import pytest

from countersign.policy.load import parse_policy
from countersign.policy.model.policy import Policy
from countersign.policy.unattended import runs_unasked_by_glob
from countersign.policy.verdict import Call, evaluate
from tests.harness.world import BASE_POLICY

ASKS = "gate_type: mandatory, approvers: [cs_lead]"
WAIVABLE = "gate_type: conditional, approvers: [cs_lead]"


def gates(*terms, tools="'read_*'"):
    return "gates:\n" + "".join(f"  - {{name: g{n}, tools: [{tools}], {each}}}\n" for n, each in enumerate(terms))


@pytest.mark.parametrize(
    ("allow", "rest", "expected"),
    [
        ("'read_*'", "", True),
        ("'*'", "", True),
        ("'get_*'", "", False),
        ("'read_*', read_x", "", False),
        ("'read_*'", gates(ASKS), False),
        ("'read_*'", gates("gate_type: deny"), False),
        ("'read_*'", gates("gate_type: deny, condition: a > 1", tools="read_x"), True),
        ("'read_*'", gates(f"{ASKS}, condition: a > 1", tools="read_x"), False),
        ("other", gates(f"{ASKS}, condition: a > 1"), True),
        ("other", gates("gate_type: advisory"), True),
        ("other", gates(WAIVABLE), False),
        ("other", gates(WAIVABLE) + "tools: {read_x: {autonomy: {mode: supervised}}}", True),
        ("other", gates(ASKS, f"{ASKS}, condition: a > 1, replaces: [g0]"), False),
        ("other", gates(ASKS, "gate_type: advisory, condition: a > 1, replaces: [g0]"), True),
    ],
)
def test_whether_a_glob_lets_a_tool_run_unasked(allow, rest, expected):
    policy = parse_policy(BASE_POLICY.replace('"get_*"', allow) + rest)
    assert runs_unasked_by_glob(policy, "read_x") == expected


def test_no_call_runs_unasked_of_a_tool_that_is_said_to_be_safe():
    dice, safe = Random(1), 0
    for _ in range(400):
        drawn = [
            {"name": f"g{n}", "tools": ["read_*"], "condition": dice.choice([None, None, "a > 0", "b > 0"])}
            | {"gate_type": dice.choice(["deny", "mandatory", "conditional", "advisory"])}
            | {"replaces": [f"g{other}" for other in range(3) if other != n and dice.random() < 0.3]}
            for n in range(3)
        ]
        policy = Policy.model_validate({"version": 1, "approval_channel": "#a", "allow": ["*"], "gates": drawn})
        if not runs_unasked_by_glob(policy, "read_x"):
            safe += 1
            for a, b in product((0, 1), repeat=2):
                verdict = evaluate(policy, Call("read_x", {"a": a, "b": b}, {"roles": []}))
                assert verdict.outcome in ("deny", "review"), drawn
    assert 100 < safe < 400
