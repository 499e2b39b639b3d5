import pytest

from countersign.policy.load import parse_policy
from countersign.policy.recorded_roles import roles_today
from countersign.policy.verdict import Call, evaluate
from countersign.settings.errors import ConfigError


def with_role(members):
    return parse_policy(f"version: 1\napproval_channel: c\nroles:\n  oncall: {members}\n")


@pytest.mark.parametrize(
    "written", ['["pagerduty:PSCHED1"]', "pagerduty:PSCHED1", '["PagerDuty: psched1"]', "[pagerduty: PSCHED1]"]
)
def test_a_schedule_as_people_write_it(written):
    policy = with_role(written)
    assert policy.roles == {"oncall": ["pagerduty:PSCHED1"]} and policy.schedules == ["PSCHED1"]


@pytest.mark.parametrize(
    ("written", "fix"),
    [
        ('"pagerduty:"', "pagerduty:PABC123"),
        ('"pagerduty:Primary"', "pagerduty:PABC123"),
        ('"pagerduty:Primary rota"', "pagerduty:PABC123"),
        ("pager_duty:PSCHED1", "pagerduty:PSCHED1"),
        ('"https://acme.pagerduty.com/schedules#P4X7Q2Z"', "pagerduty:P4X7Q2Z"),
        ("PSCHED1", "pagerduty:SCHEDULE_ID"),
    ],
)
def test_a_mistake_gets_its_line_and_the_fix(written, fix):
    with pytest.raises(ConfigError) as error:
        with_role(f"[{written}]")
    assert "policy.yaml:4" in str(error.value) and f'"{fix}"' in str(error.value)


@pytest.mark.parametrize(("today", "unsure"), [("PSCHED1", set()), ("PSCHED2", {"oncall"})])
def test_replay_goes_by_the_record_of_who_was_on_call(today, unsure):
    asker = {"id": "U0X", "email": "x@example.com", "roles": ["oncall"]}
    policies = with_role("pagerduty:PSCHED1"), with_role(f"pagerduty:{today}")
    assert roles_today(*policies, asker) == (["oncall"], unsure)


IS_ON_CALL = "'\"oncall\" in requester.roles'"
IS_NOT = "'not (\"oncall\" in requester.roles)'"


@pytest.mark.parametrize(
    ("terms", "outcome"),
    [
        (f"gate_type: mandatory, approvers: [oncall], condition: {IS_ON_CALL}", "review"),
        (f"gate_type: deny, condition: {IS_NOT}", "deny"),
        (f"gate_type: advisory, replaces: [big], condition: {IS_NOT}", "review"),
        ("gate_type: deny, condition: '\"intern\" in requester.roles'", "notify"),
    ],
)
def test_an_outage_spares_a_call_no_gate(terms, outcome):
    gates = f"[{{name: g, tools: [t], {terms}}}, {{name: big, tools: [t], gate_type: advisory}}]"
    policy = with_role(f"pagerduty:PSCHED1\ngates: {gates}")
    assert evaluate(policy, Call("t", {}, {"roles": [], "unsure_roles": ["oncall"]})).outcome == outcome
