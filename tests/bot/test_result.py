import json
from datetime import UTC, datetime

import pytest

from bot.views import result
from countersign.ledger.action import Action
from countersign.ledger.action_parts import Assessment, Execution, Outcome, Presentation
from countersign.masking.detector import Detector
from countersign.settings.agent_file import Guards
from sandbox.blockkit import problems

SECRET = 'h"unter2'


def drawn(answer):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    outcome, shown = Outcome(at=datetime.now(UTC), text=text), Presentation(secret=["pin"])
    action = Action.model_construct(
        arguments={"pin": SECRET},
        assessment=Assessment(shown=shown),
        outcome=outcome,
        state="done",
        execution=Execution(shares_result=True),
    )
    blocks = result.shown(action, Detector(Guards()))
    assert problems(blocks) == []
    return json.dumps(blocks, ensure_ascii=False)


@pytest.mark.parametrize(
    ("answer", "kept", "hidden"),
    [
        ({"id": "R1", "api_key": "sk-1"}, "R1", "sk-1"),
        ({"user": {"id": "U1", "Password": "two words"}}, "U1", "words"),
        ("Created U1. The password is\nswordfish", "Created U1", "swordfish"),
        ({"amount": 90000, "paid_with": 4111111111111111}, "90,000", "111"),
        ({"kim@example.com": "sent"}, "sent", "kim@"),
        ({"note": "x" * 70 + " kim@example.com"}, "xxx", "kim@"),
        ({"set_to": SECRET}, "Set to", "unter2"),
        ({"set": [SECRET]}, "Set", "unter2"),
        ([{"set": SECRET}], "set", "unter2"),
    ],
)
def test_a_result_hides_secrets_and_personal_data(answer, kept, hidden):
    assert kept in drawn(answer) and hidden not in drawn(answer)


@pytest.mark.parametrize(
    "answer",
    ["word " * 20_000, "line\n" * 99, "[" * 50_000, {f"field_{n}" * 30: "가" * 999 for n in range(50)}],
    ids=["long", "tall", "deep", "wide"],
)
def test_a_large_result_is_cut_and_says_so(answer):
    assert len(drawn(answer)) < 2000 and ("…" in drawn(answer) or "Shortened" in drawn(answer))
