"""Values that could change on their way. tests/oracles/test_values.py draws many more."""

import json

from tests.harness.gateway import api, start_gateway
from tests.harness.scripted_model import call, refund
from tests.harness.world import BASE_POLICY, MINA
from tests.oracles.drawn_values import Drawn
from tests.oracles.recording_server import Recorder
from tests.oracles.value_ways import AS_JIWOO, by_mcp
from tests.oracles.values import values_oracle

ANYTHING = {"type": "object", "properties": {"alpha": {}}}


async def test_numbers_that_a_providers_library_has_parsed_are_refused_if_they_may_have_changed(running):
    doubtful = [json.loads(numeral) for numeral in ("12345678901234567.89", "1e400", "NaN", "2e19", "9" * 309)]
    card = await running.request(refund(60_000), *map(refund, doubtful))
    await running.restart()  # the refusals must outlast the wait for the first call
    await running.click(MINA, card, "Approve")
    _, *refusals = running.model.last_results
    assert len(refusals) == 5 and all("Not run. The arguments are not valid:\n- amount: " in it for it in refusals)
    assert "send it as text" in refusals[0]
    assert running.company.refunds == [60_000]


async def test_twenty_ether_in_wei_reach_the_tool_and_the_thread_goes_on(world, tmp_path):
    wei, recorder = 20 * 10**18 + 1, Recorder(tmp_path)
    recorder.offer({"send": {"type": "object", "properties": {"wei": {"type": "integer"}}}})
    policy = f"{BASE_POLICY}gates: [{{name: all, tools: [send], gate_type: mandatory, approvers: [cs_lead]}}]"
    async with recorder.over_http() as server:
        await world.start(policy, mcp_servers={"recorder": server})
        asked = await world.ask(call("send", wei=wei))
        await world.restart()
        await world.click(MINA, world.cards()[-1], "Approve")
        assert f'"wei":{wei}'.encode() in recorder.messages[-1]
        await world.say("Thanks", thread=asked.ts)
        assert world.said()[-1].startswith("Heard: ") and f"'wei': {wei}}}" in repr(world.model.seen[-1])
        await world.stop()


async def test_a_long_number_is_not_joined_to_the_call_that_it_would_round_to(world, tmp_path):
    async with values_oracle(world, tmp_path, {"plain": ANYTHING}) as oracle:
        assert not (await by_mcp(oracle, Drawn("plain", (("alpha", "0.1"),)))).refusal
        assert "alpha: " in (await by_mcp(oracle, Drawn("plain", (("alpha", "0.1000000000000000001"),)))).refusal


async def test_an_edit_from_one_to_true_is_an_edit(world, tmp_path):
    async with values_oracle(world, tmp_path, {"plain": ANYTHING}):
        await api(world, "POST", body={"tool": "plain", "arguments": {"alpha": 1}}, headers=AS_JIWOO)
        await world.settle()
        assert not await world.fill(MINA, world.cards()[-1], "Edit", {"Alpha": "true"})
        assert b'"alpha":true' in Recorder(tmp_path).messages[-1]


async def test_a_body_that_names_its_arguments_twice_is_refused(world):
    await start_gateway(world)
    status, answer = await api(world, "POST", data=b'{"tool": "Bash", "arguments": {"a": 1}, "arguments": {}}')
    assert (status, answer["message"]) == (422, "`arguments` is given twice. Keep one.")


async def test_a_looked_up_number_is_judged_shown_and_pinned_with_all_its_digits(world, tmp_path):
    recorder = Recorder(tmp_path)
    recorder.offer({"get_echo": {"type": "object"}, "pay": {"type": "object", "properties": {"bill": {}}}})
    policy = f"""{BASE_POLICY}
tools: {{pay: {{facts: {{found: {{tool: get_echo, args: {{say: bill, structured: "true"}}}}}}, pin: [found.total]}}}}
gates:
  - {{name: exact, tools: [pay], gate_type: mandatory, approvers: [cs_lead],
     condition: found.total < 12345678901234567.9}}
"""
    async with recorder.over_http() as server:
        await world.start(policy, mcp_servers={"recorder": server})
        card = await world.request(call("pay", bill='{"total": 12345678901234567.89}'))
        assert "12345678901234567.89" in card.plain
        await world.click(MINA, card, "Approve")
        action = await world.action(card)
        assert (action.state, action.assessment.facts) == ("done", {"found": {"total": "12345678901234567.89"}})
        await world.stop()
