"""Nobody reads what is not theirs: what a card takes from its thread, and what a channel hears of a decision.

The `world` fixture fails each of these on a marker that went too far. With a safeguard taken away, it must find one.
"""

import pytest
import structlog

from agent.context import TurnContext
from bot.views import in_channel
from countersign.ledger import audience
from sandbox.files import File
from sandbox.readers import LOG, MODEL
from tests.harness.scripted_model import call, calling, refund
from tests.harness.world import BASE_POLICY, FELIX, JIWOO, MINA, THEO, with_gate

CONTEXT = "[inquiry, agent_reasoning, attempted_actions, full_conversation, system_logs, full_audit_trail]"
TWO_AUDIENCES = f"""{BASE_POLICY}channels: ["#support"]
gates:
  - {{name: quiet, tools: [issue_refund], gate_type: mandatory, condition: amount > 100000, approvers: [finance],
     channel: dm}}
  - {{name: open, tools: [issue_refund], gate_type: mandatory, condition: amount <= 100000, approvers: [cs_lead],
     timeout_hours: 1, escalation_policy: up, decisions: [approve, reject, respond]}}
escalation_policies:
  up: {{levels: [{{level: 1, target: team_lead, sla_minutes: 600, notification_channels: [slack, email, pagerduty],
                 context_to_include: {CONTEXT}}}]}}
"""
FINANCE = (JIWOO, FELIX, "U0DANA", MODEL)


def last_line(world):
    return next(each for each in reversed(world.slack.messages(JIWOO)) if "The card quotes you" in each.plain)


async def send(world, text, *files, thread=None):
    message = await world.slack.send_dm(JIWOO, text, thread, files)
    await world.settle()
    return message


def leaked(world, *markers):
    """Where each of them leaked to. The story then does not fail for them."""
    leaks = world.leaks()
    for marker in markers:
        world.slack.readers.forget(marker)
    return [{leak.reader for leak in leaks if leak.marker == marker} for marker in markers]


async def a_card_after_a_confidential_request(world):
    """The model repeats all that it can, and the second request climbs to a level that is given every context."""
    await world.start(TWO_AUDIENCES)
    markers = words, file, argument, rejection, afterthought = [world.private(*FINANCE) for _ in range(5)]
    thread = await send(world, f"It is about {words}", File("note.txt", file.encode()))
    await world.ask(refund(200_000, reason=argument), text="Pay 200,000 on C002", thread=thread)
    await world.fill(FELIX, world.cards(FELIX)[0], "Reject", {"Reason": rejection})
    await world.say(f"A pity, given {afterthought}", thread=thread)

    world.model.script.append(calling(refund(), reason=f"Unlike {words}, which failed for {rejection}."))
    await send(world, "Then 60,000 for the dent", File("dent.txt", b"a dent"), thread=thread)
    await world.click(MINA, world.cards()[0], "Open files")
    await world.skip(hours=1)
    return markers


async def test_a_card_takes_nothing_from_an_earlier_request_with_other_readers(world):
    await a_card_after_a_confidential_request(world)
    [card], [mail], line = world.cards(), world.slack.mail, last_line(world)
    assert "Their request\nThen 60,000 for the dent\n" in card.plain and "Files from the requester: 1" in card.plain
    assert [file.name for each in world.slack.messages(MINA) for file in each.files] == ["dent.txt"]
    assert "Jiwoo Han: Then 60,000 for the dent" in mail.text and world.slack.pages
    assert not any(word in f"{mail.text} {card.plain} {world.said(THEO)}" for word in ("A-1001", "quiet", "left off"))

    assert "The card quotes you\nThen 60,000 for the dent\n" in line.plain and "card offers: 1" in line.plain
    assert "Other words from this thread are left off" in line.plain and "other readers: 1" in line.plain
    await world.click(JIWOO, line, "Open files")
    assert [file.name for file in world.slack.messages(JIWOO)[-1].files] == ["dent.txt"]


async def test_the_oracle_finds_each_of_those_without_the_audience_rule(world, monkeypatch):
    monkeypatch.setattr(audience, "may_show", lambda policy, other, on: True)
    words, file, argument, rejection, afterthought = leaked(world, *await a_card_after_a_confidential_request(world))
    assert words == rejection == afterthought == {"#approvals", THEO}
    assert (file, argument) == ({MINA, THEO}, {THEO})


async def test_a_second_try_at_the_same_gate_keeps_its_words_files_and_reason(world):
    await world.start(TWO_AUDIENCES)
    words = world.private(*FINANCE)
    world.model.script.append(calling(refund(200_000)))
    thread = await send(world, f"200,000 for {words}", File("note.txt", b"a note"))
    await world.fill(FELIX, world.cards(FELIX)[0], "Reject", {"Reason": "Too much"})
    card = await world.request(refund(150_000), where=FELIX, text="150,000 then", thread=thread)
    for shown in (card.plain, last_line(world).plain):
        assert words in shown and "The customer is owed this." in shown and "left off" not in shown
    assert "Files from the requester: 1" in card.plain


async def test_the_agents_reason_is_left_off_once_it_has_read_requests_of_other_threads(world):
    await world.start(TWO_AUDIENCES)
    argument = world.private(*FINANCE)
    await world.ask(refund(200_000, reason=argument))
    world.model.script.extend([calling(call("my_requests")), calling(refund(), reason=f"As for {argument}")])
    thread = await world.say("Do it like the other one")
    await world.click(MINA, world.cards()[0], "Approve")
    world.model.script.append(calling(refund(order_id="C003"), reason=f"Again as for {argument}"))
    await world.say("And C003 as well", thread=thread)
    assert len(world.cards()) == 2 and not any("agent's reason" in card.plain for card in world.cards())


async def test_a_file_that_one_approver_asked_for_stays_off_the_other_card_of_that_message(world):
    await world.start(TWO_AUDIENCES)
    thread = await world.ask(refund(200_000), refund(order_id="C003"))
    [quiet], [card] = world.cards(FELIX), world.cards()
    await world.fill(FELIX, quiet, "Ask", {"Question": "Is there a doctor's note?"})
    await send(world, "Here", File("note.txt", world.private(*FINANCE).encode()), thread=thread)
    assert "Open files" in quiet.buttons and "Open files" not in card.buttons
    assert sum("other readers: 1" in text for text in world.said()) == 1

    await world.fill(FELIX, quiet, "Reject", {"Reason": "No"})
    await send(world, "And this", File("dent.txt", b"a dent"), thread=thread)
    await world.click(MINA, card, "Open files")
    assert [file.name for each in world.slack.messages(MINA) for file in each.files] == ["dent.txt"]


async def test_a_file_sent_for_a_waiting_request_stays_off_the_card_that_its_message_then_raises(world):
    await world.start(TWO_AUDIENCES)
    thread = await world.ask(refund(200_000))
    await send(world, "Here", File("note.txt", world.private(*FINANCE).encode()), thread=thread)
    world.model.script.extend(["It was rejected.", calling(refund())])
    await world.fill(FELIX, world.cards(FELIX)[0], "Reject", {"Reason": "No"})
    [card] = world.cards()
    assert "Open files" not in card.buttons and "other readers: 1" in last_line(world).plain


@pytest.mark.parametrize(
    ("first", "second", "is_quoted"),
    [
        ("approvers: [finance]", "approvers: [cs_lead]", True),
        ("approvers: [finance], channel: '#finance-approvals'", "approvers: [finance]", False),
        ("approvers: [finance]", "approvers: [cs_lead], channel: dm", False),
        ("approvers: [finance]", "approvers: [finance], channel: dm", True),
        ("approvers: [finance], channel: dm", "approvers: [finance, cs_lead], channel: dm", False),
        ("approvers: [finance], channel: dm", "approvers: [requester], channel: dm", True),
    ],
)
async def test_earlier_words_are_quoted_only_in_the_same_channel_or_to_the_same_people(world, first, second, is_quoted):
    gate = "  - {{name: g{0}, tools: [issue_refund], gate_type: mandatory, condition: amount == {0}, {1}}}\n"
    await world.start(f"{BASE_POLICY}gates:\n{gate.format(1000, first)}{gate.format(2000, second)}")
    thread = await world.ask(refund(1000), text="First")
    await world.click(JIWOO, last_line(world), "Withdraw")
    await world.ask(refund(2000), text="Second", thread=thread)
    assert (await world.action()).request.lead_up == ["First"] * is_quoted


async def a_mention_that_is_turned_down(world, how):
    """The scripted model repeats what it is told, in that turn and the next."""
    await world.start(TWO_AUDIENCES)
    question, words = world.private(JIWOO, "#approvals"), world.private(JIWOO, "#approvals", MODEL)
    world.model.script.append(calling(refund()))
    root = await world.slack.send_in("#support", JIWOO, "@Countersign refund 60,000 on C002")
    await world.settle()
    [card] = world.cards()
    await world.fill(MINA, card, "Ask", {"Question": question})
    if how == "cancel":
        await world.slack.command(MINA, f"cancel A-1001 {words}")
        await world.settle()
    else:
        await world.fill(MINA, card, how, {"Reason" if how == "Reject" else "Answer": words})
    world.model.script.append(f"Because of {words}")
    await world.slack.send_in("#support", JIWOO, "@Countersign why?", root)
    await world.settle()
    return words


@pytest.mark.parametrize("how", ["Reject", "Respond", "cancel"])
async def test_an_approvers_words_never_reach_the_channel_of_a_mention(world, how):
    words = await a_mention_that_is_turned_down(world, how)
    assert world.said("#support")[1:] == ["@Jiwoo Han, I have answered by DM."] * 2
    assert world.said()[-1] == f"Because of {words}"


async def test_the_oracle_finds_them_there_if_the_models_answer_goes_to_the_channel(world, monkeypatch):
    monkeypatch.setattr(in_channel, "is_private", lambda action: False)
    assert leaked(world, await a_mention_that_is_turned_down(world, "Reject")) == [{"#support"}]


async def test_the_oracle_reads_a_models_input_and_the_log(world, monkeypatch):
    async def unmasked(context, text, source):
        structlog.get_logger().info("heard", text=text)
        return text

    monkeypatch.setattr(TurnContext, "mask", unmasked)
    await world.start()
    address, words = world.private(JIWOO, text="kim@example.com"), world.private(JIWOO, MODEL)
    await world.say(f"{address} {words}")
    assert leaked(world, address, words) == [{MODEL}, {LOG}]
    world.slack.readers.forget(f"{address} {words}")


@pytest.mark.parametrize(
    ("channel", "where", "readers"),
    [("'#approvals'", "#approvals", "@Jiwoo Han, everyone in #approvals"), ("dm", MINA, "@Jiwoo Han, @Mina Park")],
)
async def test_each_form_says_who_will_read_it(world, channel, where, readers):
    terms = "decisions: [approve, reject, respond], break_glass: {by: [everyone], review_by: [head]}"
    policy = with_gate(f"approvers: [cs_lead], channel: {channel}, {terms}")
    await world.start(policy.replace("roles:\n", f"roles:\n  everyone: [{JIWOO}]\n"))
    card = await world.request(where=where)
    await world.fill(MINA, card, "Ask", {"Question": "Why?"})
    forms = [(MINA, card, label) for label in ("Reject", "Respond", "Ask")]
    for user, message, label in [
        *forms,
        *((JIWOO, last_line(world), each) for each in ("Answer", "Add a note", "Break glass")),
    ]:
        await world.click(user, message, label)
        form = (await world.slack.modal(user)).plain
        assert f"Who can read this: {readers}, the request's approvers and the admins." in form
        assert ("The agent reads this too" in form) == (label in ("Reject", "Respond"))
        world.slack.close_modal(user)
