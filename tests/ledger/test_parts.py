"""A change works on a copy of its action, and must never reach the original or a default."""

from datetime import UTC, datetime

from countersign.ledger.action import Action
from countersign.ledger.delivery import Notice


def an_action(**fields):
    given = {"call_key": "", "requester": "U1", "tool": "pay", "state": "pending", "policy": ""}
    given["request"] = {"asker": {}}
    return Action(id=1, created_at=datetime.now(UTC), **given | {"arguments": {}} | fields)


def test_a_copy_shares_nothing_that_can_change():
    action = an_action(
        arguments={"lines": [{"amount": 1}]}, delivery={"notices": [Notice(kind="asked", people=["U2"])]}
    )
    before, copy = action.model_dump(), action.model_copy(deep=True)
    assert copy == action
    copy.arguments["lines"][0]["amount"] = 2
    copy.delivery.notices[0].people.append("U3")
    copy.assessment.shown.secret.append("lines")
    copy.state = "approved"
    assert action.model_dump() == before


def test_defaults_are_each_actions_own_and_are_not_stored():
    changed = an_action()
    changed.delivery.places.append("#approvals")
    changed.assessment.shown.facts["balance"] = 1
    assert changed.model_dump(exclude_defaults=True)["assessment"]["shown"] == {"facts": {"balance": 1}}
    assert not {"places", "shown", "facts"} & an_action().model_dump(exclude_defaults=True).keys()
