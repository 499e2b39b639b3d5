"""A credential in an argument is for the tool alone, and a tool's answer is for the requester alone."""

import json
import time
from importlib import import_module
from zipfile import ZipFile

import pytest
from psycopg.types.json import Json

from cli.commands.audit import audit_bundle
from cli.commands.requests import describe
from cli.commands.verify import verify
from countersign.db.job import job
from sandbox.readers import MODEL
from tests.cli.test_records import exported, tables_holding
from tests.harness.gateway import GATEWAY_POLICY, api, next_card, start_gateway
from tests.harness.made_up_keys import github_token, noise, stripe_key
from tests.harness.scripted_model import ScriptedJudge, call, calling, refund
from tests.harness.world import BASE_POLICY, JIWOO, MINA, POLICY, THEO, with_gate
from tests.stories.test_home import home_of

KEY, PASSWORD = stripe_key(), "hunter" + "2222"
COMMAND = f"STRIPE_SECRET_KEY={KEY} PGPASSWORD={PASSWORD} npm test; curl $(cat hosts)"
SHOWN = "STRIPE_SECRET_KEY=[hidden] PGPASSWORD=[hidden] npm test; curl $(cat hosts)"
EVERYTHING_ESCALATES = (
    BASE_POLICY
    + """
defaults: {escalation_policy: up}
escalation_policies:
  up:
    levels:
    - level: 1
      target: team_lead
      notification_channels: [slack, email, pagerduty]
      context_to_include: [inquiry, agent_reasoning, attempted_actions, full_conversation, full_audit_trail]
tools:
  Bash:
    title: "Run {command}"
    facts: {again: {expr: command}, change: {diff: ['""', command]}}
    show: [again, change]
gates:
  - {name: refunds, tools: [issue_refund], gate_type: mandatory, approvers: [cs_lead], timeout_hours: 4}
  - {name: live, tools: [Bash], gate_type: mandatory, condition: 'command =~~ "sk_live"', approvers: [cs_lead],
     timeout_hours: 4, decisions: [approve, edit, reject]}
"""
)


async def ask_to_run(world, arguments, count=1, **more):
    status, request = await api(world, "POST", "", {"tool": "Bash", "arguments": arguments, **more})
    assert (status, request.get("state")) == (201, "pending"), request
    return await next_card(world, count)


async def report(world, ref, **result):
    assert (await api(world, "POST", f"/{ref}/claim"))[0] == 200
    assert (await api(world, "POST", f"/{ref}/result", result))[0] == 200
    await world.settle()


async def printed(world, ref="A-1001"):
    """What the commands show of a request."""
    return await exported(world, as_csv=False) + await describe(world.ledger.database, ref, False)


async def test_a_key_in_a_command_reaches_its_caller_and_nobody_else(world, tmp_path, monkeypatch):
    await start_gateway(world, EVERYTHING_ESCALATES)
    for credential in (KEY, PASSWORD):
        world.private(text=credential)
    card = await ask_to_run(world, {"command": COMMAND}, reason=f"{PASSWORD} works now", editable=True)
    assert SHOWN in card.plain and "[hidden] works now" in card.plain
    await home_of(world, MINA)
    await world.skip(hours=4)
    assert world.slack.mail and world.slack.pages

    await world.click(MINA, card, "Edit")
    assert (await world.slack.modal(MINA)).inputs["Command"] == SHOWN
    assert "[hidden] stands for" in (await world.slack.submit(MINA, {"Command": "echo [hidden]"}))["Command"]
    assert await world.slack.submit(MINA, {"Command": SHOWN.replace("test", "run lint")}) == {}
    await world.settle()
    claimed = (await api(world, "POST", "/A-1001/claim"))[1]
    assert claimed["arguments"] == {"command": COMMAND.replace("npm test", "npm run lint")}

    monkeypatch.setenv("DATABASE_URL", world.database_url)
    await audit_bundle(bundle := tmp_path / "bundle.zip")
    assert await verify(None) and await verify(bundle)
    with ZipFile(bundle) as files:
        record = await printed(world) + "".join(files.read(name).decode() for name in files.namelist())
    for credential in (KEY, PASSWORD):
        assert await tables_holding(world, credential) == {"actions"} and credential not in record

    await world.sql("ALTER TABLE actions DISABLE TRIGGER USER")
    await world.sql("UPDATE actions SET arguments = replace(arguments::text, 'hunter', 'x; reboot; ')::json")
    await world.sql("ALTER TABLE actions ENABLE TRIGGER USER")  # the next story gets this database
    assert not await verify(None)


async def test_an_edit_of_another_field_leaves_nested_credentials_as_they_were(world):
    await start_gateway(world, GATEWAY_POLICY)
    keys = [world.private(text=github_token(seed)) for seed in range(2)]
    arguments = {"steps": [{"env": {"A": key}} for key in keys], "note": "first"}
    card = await ask_to_run(world, arguments, editable=True)
    await world.fill(MINA, card, "Edit", {"Note": "second"})
    assert (await api(world, "POST", "/A-1001/claim"))[1]["arguments"] == arguments | {"note": "second"}


async def test_a_card_of_200_kb_hides_every_key_on_every_page_in_good_time(world):
    await start_gateway(world, GATEWAY_POLICY)
    lines = [f"export KEY_{number}={stripe_key(number)} # {'text ' * 30}" for number in range(690)]
    for number in (0, 400, 689):
        world.private(text=stripe_key(number))
    started = time.process_time()
    card = await ask_to_run(world, {"command": "\n".join(lines)})
    await world.click(MINA, card, "Approve")
    assert "KEY_400=[hidden]" in (await world.slack.modal(MINA)).plain
    assert time.process_time() - started < 3


async def test_the_judge_and_the_quotes_get_no_credential_that_the_requester_typed(world):
    world.judge = ScriptedJudge()
    await world.start(POLICY + "tools: {issue_refund: {autonomy: {mode: supervised}}}")
    text = f"Refund 60,000 on C002 and note api_key={noise(32)}"
    world.private(JIWOO, MODEL, text=noise(32))
    world.model.script.append(calling(refund(reason=f"api_key={noise(32)}"), reason=f"They gave {noise(32)}."))
    await world.say(text)
    assert "note api_key=[hidden]" in world.cards()[0].plain and "They gave [hidden]." in world.cards()[0].plain
    assert "proposed_call" in str(world.judge.seen) and noise(32) not in str(world.judge.seen)


@pytest.mark.parametrize("ok", [True, False])
async def test_an_answer_or_an_error_is_on_the_card_only_with_show_result(world, ok):
    await start_gateway(world, GATEWAY_POLICY + "tools: {deploy: {show_result: true}}")
    card, answer = await ask_to_run(world, {"command": "rotate"}), world.private()
    await world.click(MINA, card, "Approve")
    await report(world, "A-1001", ok=ok, text=json.dumps({"value": answer}))
    await home_of(world, MINA)
    assert ("Done" if ok else "Failed") in card.plain and answer in str((await api(world, "GET", "/A-1001"))[1])
    assert await tables_holding(world, answer) == {"actions"} and answer not in await printed(world)

    await api(world, "POST", "", {"tool": "deploy", "arguments": {"service": "web"}})
    await world.click(MINA, shared := await next_card(world, 2), "Approve")
    await report(world, "A-1002", ok=ok, text="Version 7")
    assert "Version 7" in shared.plain


async def test_an_escalation_repeats_no_result_even_in_the_agents_words(world):
    await start_gateway(world, EVERYTHING_ESCALATES)
    code = world.private(JIWOO, MODEL, text=noise(24))
    world.company.sql(f"UPDATE orders SET item = '{code}'")
    thread = await world.ask(call("get_order", order_id="C002"), call("get_order", order_id="C999"), text="Look")
    assert code in "".join(world.said(thread=thread))
    world.model.script.append(calling(refund(), reason=f"Its item is {code}."))
    await world.say("Refund it", thread=thread)
    await world.skip(hours=4)
    told = "".join(world.said(THEO)) + str(world.slack.mail[0])
    assert "Its item is [hidden]." in world.cards()[0].plain and "may repeat a tool's result" in told
    assert (await world.action()).id == 1003 and "No such" not in told


async def test_a_row_of_the_last_release_shows_neither_its_result_nor_its_key_on_a_redraw(world):
    await start_gateway(world, EVERYTHING_ESCALATES)
    card, answer = await ask_to_run(world, {"command": COMMAND}), world.private()
    await world.click(MINA, card, "Approve")
    await report(world, "A-1001", ok=True, text=answer)
    (row,) = await world.sql("SELECT arguments, record FROM actions")
    record = json.loads(json.dumps(row["record"]).replace(SHOWN, COMMAND))
    flat = record | record["request"] | record["assessment"] | record["approval"]
    as_released = flat | {"request": "", "reason": "Drawn again", "shows_result": True}
    converted, _ = import_module("countersign.db.migrations.0025_whole_actions").convert(as_released, row["arguments"])
    await world.sql("UPDATE actions SET record = %(record)s", record=Json(converted))
    world.private(text=KEY)
    await world.ledger.database.write("SELECT enqueue(%(jobs)s)", {}, [job("show", 1001)])
    await world.settle()
    assert "Drawn again" in card.plain and SHOWN in card.plain and "Result" not in card.plain


async def test_no_judge_gets_a_secret_argument(world):
    world.judge = ScriptedJudge()
    await world.start(POLICY + "tools: {issue_refund: {secret: [reason], autonomy: {mode: supervised}}}")
    await world.click(MINA, await world.request(refund(reason="plain words")), "Approve")
    assert "banned_topics" in str(world.judge.seen) and "plain words" not in str(world.judge.seen)


@pytest.mark.parametrize("is_shared", [False, True])
async def test_a_lookups_error_is_quoted_only_with_show_result(world, is_shared):
    facts = "issue_refund: {facts: {order: {tool: get_order, args: {order_id: order_id}}}}"
    rules = f"tools: {{{facts}, get_order: {{show_result: {is_shared}}}}}"
    await world.start(with_gate("condition: order.total > 1, approvers: [cs_lead]", rules))
    doubt = (await world.request(refund(order_id="C999"))).plain.partition("Could not be checked")[2]
    assert ("C999" in doubt, "get_order answered with an error" in doubt) == (is_shared, not is_shared)
