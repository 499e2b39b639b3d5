import ast
import re
from typing import get_args

import pytest

from agent.failures import Ending
from countersign.ledger.action import State
from countersign.ledger.bypass import GrantEnding
from countersign.policy.expressions import CannotEvaluate, holds
from countersign.policy.load import parse_policy
from countersign.policy.model.tools import Mode
from countersign.settings.errors import ConfigError
from countersign.text.i18n import Reader, catalog, reading_as, told
from tests.harness.world import POLICY
from tests.text.catalog import ROOT


def english_in(text):
    """Outside code, and but for the names of products."""
    return re.findall(r"\b[A-Za-z]*[a-z]{2}[A-Za-z]*", re.sub(r"`[^`]*`|Slack", "", text), re.ASCII)


@pytest.fixture(autouse=True)
def korean():
    with reading_as(Reader("ko")):
        yield


def test_each_code_of_a_request_or_a_turn_has_its_korean():
    """The codes of audit events are checked in tests/ledger/test_events.py."""
    codes = {code for kind in (State, Mode, GrantEnding, Ending) for code in get_args(kind)}
    for file in [file for name in ("agent", "countersign", "gateway") for file in (ROOT / name).rglob("*.py")]:
        source = file.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(source)) if re.search(r"\.note\(", source) else ():
            match node:
                case ast.Call(func=ast.Attribute() as func, args=[ast.Constant(value=str(code)), *_], keywords=named):
                    if ast.unparse(func).endswith("context.note"):
                        codes |= {code, *(each.arg for each in named if each.arg and each.arg != "content")}
    assert "tool_call" in codes and codes - catalog("ko", "code").keys() == set()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("timeout_hours: 4", "timeout_hour: 4"),
        ("timeout_hours: 4", "timeout_hours: four"),
        ("timeout_hours: 4", "timeout_hours: 0"),
        ("gate_type: conditional", "gate_type: condtional"),
        ("amount > 50000,", "amount = 50000,"),
        ("amount > 50000,", "amount > True,"),
        ("[cs_agent, cs_lead]", "[cs_agnt, cs_lead]"),
        ("replaces: [small]", "replaces: [smal]"),
        ("[U0PLATFORM1]", "[somebody]"),
        ('"#approvals"', "#approvals"),
        ("roles:", "roles: ["),
        ("name: large", "name: small"),
    ],
)
def test_a_mistake_in_the_policy_is_told_in_korean_and_stays_english_for_the_commands(right, wrong):
    with pytest.raises(ConfigError) as raised:
        parse_policy(POLICY.replace(right, wrong))
    for problem in raised.value.problems:
        assert not re.search("[가-힣]", str(problem)) and english_in(told(problem.message)) == []


@pytest.mark.parametrize("condition", ["amont > 1", "name > 1", "amount", "1 in amount", "name.size > 1", "l[3] > 1"])
def test_why_a_condition_cannot_be_evaluated(condition):
    with pytest.raises(CannotEvaluate) as raised:
        holds(condition, {"amount": 5, "name": "x", "l": [1]})
    assert english_in(told(raised.value.reason)) == []
