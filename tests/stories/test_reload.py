"""Saving the policy while the bot runs."""

import pytest

from countersign.settings.errors import ConfigError
from tests.harness.scripted_model import call, calling
from tests.harness.world import BASE_POLICY, MINA, PAT, POLICY
from tests.stories.test_unknown import start

LOOSER = POLICY.replace("amount > 50000,", "amount > 100000,")
FAILING_TEST = """tests:
  - {name: t, tool: issue_refund, args: {order_id: C002, amount: 60000, reason: x}, expect: {outcome: review}}"""


async def save(world, text):
    before = world.ledger.policy.digest
    world.policy_file.write_text(text, encoding="utf-8")
    await world.slack.until(lambda: all(each.ledger.policy.digest != before for each in world.replicas))


async def test_every_replica_picks_up_a_saved_policy_and_each_action_names_its_own(running):
    await running.start()
    card = await running.request()
    await save(running, LOOSER)
    await running.ask()
    assert running.company.refunds == [60_000] and card.buttons

    judged = await running.sql("SELECT source FROM actions JOIN policies ON digest = policy ORDER BY id")
    assert [row["source"] for row in judged] == [POLICY, LOOSER]
    await running.click(MINA, card, "Approve")
    events = await running.events(card)
    assert events[0].policy != events[-1].policy


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (LOOSER.replace("approvers: [finance]", "aprovers: [finance]"), "Did you mean `approvers`"),
        (LOOSER.replace("large, tools: [issue_refund]", "large, tools: [isue_refund]"), "Did you mean `issue_refund`"),
        (LOOSER + FAILING_TEST, "review"),
    ],
    ids=["key", "tool", "test"],
)
async def test_a_broken_policy_leaves_the_last_good_one_and_the_admins_hear_once(running, broken, cause, capsys):
    await running.start()
    running.policy_file.write_text(broken, encoding="utf-8")
    await running.slack.wait_for(PAT, cause)
    log = []

    def both_have_refused_it():
        log.append(capsys.readouterr().err)
        return "".join(log).count("policy_faulty") >= 2

    await running.slack.until(both_have_refused_it)
    assert (await running.request()).buttons
    assert len(running.said(PAT)) == 1


async def test_a_policy_that_does_not_fit_the_tools_stops_the_start(world):
    with pytest.raises(ConfigError, match="Did you mean `amount`"):
        await world.start(POLICY.replace("amount > 50000,", "amuont > 50000,"))


async def test_a_policy_that_was_refused_for_a_missing_tool_loads_once_the_tool_is_there(world):
    await start(world, BASE_POLICY.replace('"get_*"', "grow"))
    world.policy_file.write_text(BASE_POLICY.replace('"get_*"', "grow, grown"), encoding="utf-8")
    await world.slack.wait_for(PAT, "was not loaded")
    before = world.ledger.policy
    world.model.script.append(calling(call("grow")))
    await world.slack.send_dm(MINA, "grow")
    await world.slack.until(lambda: world.ledger.policy is not before)
    assert "grown" in world.ledger.policy.allow
