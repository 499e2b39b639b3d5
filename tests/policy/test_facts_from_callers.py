"""A fact never hides what the caller chose, and never rests on a role that an outage has taken away."""

import pytest

from countersign.policy.facts import gather_facts
from countersign.policy.verdict import Call, evaluate
from tests.policy.test_against_tools import policy, when

FILE = "".join(f"line {number}\n" for number in range(20))


@pytest.mark.parametrize(
    ("old", "new", "shows_all"),
    [
        ("given", FILE + "more\n", True),
        ("given", FILE, True),
        ("copy", FILE + "more\n", True),
        ("file.body", FILE + "more\n", False),
        ("body", FILE + "more\n", False),
    ],
)
async def test_a_diff_leaves_lines_out_only_if_the_old_text_was_looked_up(old, new, shows_all):
    facts = f"file: {{tool: read}}, body: {{expr: file.body}}, copy: {{expr: given}}, it: {{diff: [{old}, text]}}"
    rules = policy(f"tools: {{pay: {{facts: {{{facts}}}}}}}").rules_for("pay")

    async def read(tool, arguments):
        return {"body": FILE}

    found = await gather_facts(rules, {"given": FILE, "text": new}, {}, read)
    assert (" line 0\n" in found["it"]["text"]) is shows_all


@pytest.mark.parametrize(("unsure", "outcome"), [([], "run"), (["boss"], "review")])
async def test_a_fact_about_roles_cannot_be_had_while_a_role_is_unsure(unsure, outcome):
    rules = """allow: [pay]\ntools: {pay: {facts: {is_boss: {expr: '"boss" in requester.roles'}}}}\n"""
    loaded, requester = policy(rules + when("is_boss")), {"roles": [], "unsure_roles": unsure}
    facts = await gather_facts(loaded.rules_for("pay"), {}, requester, look_up=None)
    assert evaluate(loaded, Call("pay", {}, requester, facts)).outcome == outcome
