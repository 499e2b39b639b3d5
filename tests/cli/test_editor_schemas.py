import json

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from cli.commands.editor_schemas import FILES, schema_text
from cli.commands.samples import folder_of
from cli.options import Sample
from countersign.policy.load import parse_policy

SHIPPED = folder_of(Sample.support)
START = "version: 1\napproval_channel: C1\n"


def accepts(kind, text):
    schema = json.loads((SHIPPED / f"{kind}.schema.json").read_text(encoding="utf-8"))
    as_an_editor_sees_it = json.loads(json.dumps(YAML(typ="safe").load(text), default=str))
    return Draft202012Validator(schema).is_valid(as_an_editor_sees_it)


@pytest.mark.parametrize("kind", ["policy", "agent"])
def test_the_schema_is_current_and_accepts_the_sample(kind):
    name, sample = f"{kind}.schema.json", (SHIPPED / f"{kind}.yaml").read_text(encoding="utf-8")
    assert (SHIPPED / name).read_text(encoding="utf-8") == schema_text(FILES[name]), "Run `make schemas`."
    assert sample.startswith(f"# yaml-language-server: $schema={name}\n")
    assert accepts(kind, sample)


@pytest.mark.parametrize("name", FILES)
def test_every_key_has_a_description(name):
    schema = json.loads(schema_text(FILES[name]))
    for section in [schema, *schema["$defs"].values()]:
        bare = [key for key, declared in section["properties"].items() if not declared.get("description")]
        assert not bare, f"Give these keys of {section['title']} a Field(description=...)."


@pytest.mark.parametrize(
    "text",
    [
        "roles: {boss: U1}\nadmins: boss\nlanguage: KO",
        "roles: {a: U1}\ngates: [{name: 7, tools: t, gate_type: Mandatory, approvers: a, decisions: Approve}]",
        "defaults: {timeout_hours: '0.5'}\ntools: {t: {idempotent: yes, facts: {f: {tool: u, args: {n: 1}}}}}",
        "calendars: {c: {timezone: utc, days: [Monday], closed: 2026.12.31}}",
    ],
)
def test_the_schema_accepts_what_the_loader_does(text):
    parse_policy(START + text)
    assert accepts("policy", START + text)


def test_the_schema_accepts_options_numbers_and_variables():
    servers = "mcp_servers: {a: {command: a, args: [--port, 1], env: {N: 1}}}"
    assert accepts("agent", f"model: {{name: m, temperature: 0}}\n{servers}\nhistory: {{keep_messages: '${{N}}'}}")


@pytest.mark.parametrize("text", ["gate: []", "language: fr", "defaults: {timeout_hours: 4h}", "gates: [{name: g}]"])
def test_the_schema_refuses_a_mistake(text):
    assert not accepts("policy", START + text)
