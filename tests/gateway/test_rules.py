"""The gateway's pure rules, and the keys of agent.yaml that turn it on."""

from datetime import UTC, datetime, timedelta

import pytest
from jsonschema import Draft202012Validator
from mcp import types

from countersign.ledger.action import Action
from countersign.ledger.action_parts import Outcome
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.agent_file import load_agent
from countersign.settings.errors import ConfigError
from countersign.timings import Timings
from gateway.holding import Hold
from gateway.mcp_results import as_result
from gateway.requests import joins
from gateway.wording import source_note

THEN = datetime(2027, 1, 1, tzinfo=UTC)
TOKEN = "t" * 32


def action(state="done", took=0, **fields):
    outcome = Outcome(at=THEN, text="Paid.")
    known = {"id": 1, "call_key": "k", "requester": "client:ci", "request": {"asker": {}}, "tool": "pay", "policy": "p"}
    return Action(
        **known,
        arguments={"n": 1},
        state=state,
        created_at=THEN - timedelta(seconds=took),
        outcome=outcome,
        **fields,
        execution=fields,
        approval=fields,
    )


@pytest.mark.parametrize(
    ("earlier", "is_collected", "seconds", "expected"),
    [
        (action("unknown"), True, 10**6, True),
        (action(), False, 3599, True),
        (action(), False, 3600, False),
        (action(pause="held"), False, 2 * 86_400, False),
        (action(), True, 0, False),
        (action(took=46), True, 59, True),
        (action(pause="held"), True, 59, True),
        (action(pause="held"), True, 60, False),
        (action("rejected"), True, 599, True),
        (action("rejected"), True, 600, False),
        (action(writes=False), False, 599, True),
        (action(writes=False), False, 600, False),
    ],
)
def test_when_the_same_call_joins_the_earlier_one(earlier, is_collected, seconds, expected):
    assert joins(earlier, THEN if is_collected else None, 45, THEN + timedelta(seconds=seconds)) == expected


@pytest.mark.parametrize(
    ("closing", "is_flagged"),
    [({}, False), ({"additionalProperties": False}, True), ({"additionalProperties": {"type": "integer"}}, True)],
)
def test_the_note_of_an_edit_never_breaks_the_output_schema_and_never_hides_behind_it(closing, is_flagged):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, **closing}
    whole = types.CallToolResult(content=[], structuredContent={"n": 1})
    result = as_result(action(proposed={"n": 9}), whole, ToolSpec("pay", "", {}, output_schema=schema))
    assert result.isError == is_flagged and "edited" in str(result.structuredContent or result.content)
    assert result.structuredContent is None or Draft202012Validator(schema).is_valid(result.structuredContent)


@pytest.mark.parametrize("schema", [None, {"type": "object"}, {"type": "object", "maxProperties": 1}])
@pytest.mark.parametrize("data", [None, {"n": 1}, {"countersign_note": "Fresh."}])
@pytest.mark.parametrize("proposed", [None, {"n": 9}])
def test_a_joined_answer_names_its_call_in_whatever_a_client_shows(schema, data, proposed):
    earlier = action(proposed=proposed)
    whole = types.CallToolResult(content=[types.TextContent(type="text", text="Paid.")], structuredContent=data)
    spec, source = ToolSpec("pay", "", {}, output_schema=schema), source_note(earlier, THEN, is_joined=True)
    for result in (as_result(earlier, whole, spec, source), as_result(earlier, None, spec, source)):
        for shown in (str(result.content), str(result.structuredContent or result.content)):
            assert "A-1, which ran at 2027-01-01 00:00:00 UTC" in shown and ("edited" in shown) == bool(proposed)
        assert result.structuredContent is None or Draft202012Validator(schema or {}).is_valid(result.structuredContent)


@pytest.mark.parametrize(
    ("configured", "wants_progress", "is_a_wait", "seconds"),
    [
        (None, False, False, 2),
        (None, True, False, 45),
        (None, False, True, 45),
        (0, True, True, 0),
        (9, False, False, 9),
    ],
)
def test_how_long_a_caller_is_held(configured, wants_progress, is_a_wait, seconds):
    assert Hold.begin(configured, wants_progress, is_a_wait, Timings()).seconds == seconds


def load(tmp_path, text, **options):
    (tmp_path / "agent.yaml").write_text(text)
    return load_agent(tmp_path / "agent.yaml", **options)


def test_with_clients_or_personal_tokens_no_model_and_no_server_is_needed(tmp_path):
    schema = "{type: object, properties: {n: {type: integer, minimum: 1}}, additionalProperties: false}"
    agent = load(tmp_path, f"personal_tokens: {{}}\ncaller_tools: {{scale: {{schema: {schema}}}, 'mcp__*': {{}}}}")
    assert agent.model is None and agent.caller_tools["scale"].arguments_schema["properties"]["n"]["minimum"] == 1
    assert TOKEN not in repr(load(tmp_path, f"clients: {{ci: {{token: {TOKEN}}}}}"))
    assert load(tmp_path, "clients: {ci: {token: '${UNSET}'}}", need_model=False).admits_other_agents


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("clients: {ci: {token: hunter2}}", "at least 32 characters"),
        ("clients: {ci: {token: '${UNSET}'}}", "UNSET is not set"),
        (f"clients: {{a: {{token: {TOKEN}}}, b: {{token: {TOKEN}}}}}", "the same token"),
        (f"clients: {{Personal: {{token: {TOKEN}}}}}", "stands for personal tokens"),
        ("personal_tokens: {}\ncaller_tools: {a: {schema: {type: text}}}", "not a JSON Schema"),
        ("personal_tokens: {}\ncaller_tools: {a: {shema: {}}}", "Did you mean `schema`"),
        ("model: m\nmcp_servers: {}\ncaller_tools: {a: {}}", "Add `clients`"),
        ("system_prompt: Hi", "`model` is missing"),
    ],
)
def test_a_mistake_is_named_and_no_token_is_quoted(tmp_path, text, advice):
    with pytest.raises(ConfigError) as error:
        load(tmp_path, text)
    assert advice in str(error.value) and TOKEN not in str(error.value) and "hunter2" not in str(error.value)
