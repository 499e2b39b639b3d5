"""People read titles, and programs read names."""

import re

from tests.harness.scripted_model import refund
from tests.harness.world import ALEX, BASE_POLICY, HANA, MINA, THEO, YUNA, with_gate
from tests.stories.test_home import home_of
from tests.stories.test_waiting import command, save

POLICY = f"""{BASE_POLICY}
titles: {{cs_lead: "Support <!channel> & co", big_money: 고액 환불}}
gates:
  - {{name: big_money, tools: [issue_refund], gate_type: mandatory, approvers: [cs_lead], timeout_hours: 1,
     escalation_policy: up, condition: '"head" not in requester.roles'}}
  - {{name: second_look, tools: [issue_refund], gate_type: mandatory, approvers: [head], after: [big_money]}}
  - {{name: far_too_much, tools: [issue_refund], gate_type: deny, condition: amount > 100000}}
escalation_policies:
  up:
    levels:
      - {{level: 1, target: team_lead, notification_channels: [slack, email, pagerduty],
         context_to_include: [system_logs, full_audit_trail]}}
"""
A_NAME = re.compile("cs_lead|cs_agent|team_lead|big_money|second_look|far_too_much")


async def test_nobody_reads_a_name_and_the_record_keeps_them(world):
    await world.start(POLICY)
    card = await world.request(user=YUNA)
    for words in (
        "Gate: 고액 환불",
        "(Support <!channel> & co)",
        "goes to Team lead",
        "asked after 고액 환불",
        "CS agent",
    ):
        assert words in card.plain
    await world.click(ALEX, card, "Approve")
    assert "waiting for: Support <!channel> & co." in world.whispered(ALEX)[0]
    await world.skip(hours=1)
    (mail,), (page,) = world.slack.mail, world.slack.pages
    assert "gate 고액 환불" in page.body["payload"]["summary"]
    assert page.body["payload"]["custom_details"]["gate"] == "big_money"
    assert "gate 고액 환불" in mail.text and "target: Team lead" in mail.text

    read = [mail.text, await command(world, YUNA, "status A-1001"), (await home_of(world, THEO)).plain]
    read += [text for place in ("#approvals", YUNA, MINA, THEO) for text in world.said(place)]
    assert A_NAME.findall("\n".join(read)) == []
    assert "<!channel>" not in str([card.blocks, card.text])
    assert [(each["gate"], each["target"]) for each in await world.details("escalated")] == [("big_money", "team_lead")]

    await world.ask(refund(200_000))
    assert str((await world.action()).outcome.text) == "The gate Far too much forbids this call."


async def test_a_changed_title_shows_on_an_open_request_and_voids_nothing(world):
    await world.start(POLICY)
    await world.click(MINA, card := await world.request(user=YUNA), "Approve")
    await save(world, POLICY.replace("고액 환불", "Large sums"))
    await world.click(HANA, card, "Approve")
    assert world.company.refunds == [60_000] and "Gate: Large sums" in card.plain


async def test_a_gate_that_reads_the_requesters_id_shows_their_name(world):
    await world.start(with_gate("approvers: [cs_lead], condition: 'requester.id != \"U0HANA\"'"))
    assert "requester.id = Yuna Seo" in (await world.request(user=YUNA)).plain
