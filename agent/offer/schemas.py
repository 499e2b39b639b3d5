"""A tool's schema as providers want it: draft 2020-12, one plain object at the root, and plain names.

The result only guides the model, and may allow more than the tool does. Calls are checked against the tool's own.
"""

import json
from collections.abc import Iterator
from typing import Any

from agent.offer.names import ARGUMENT_NAME, aliases_for, with_keys_renamed
from countersign.policy.arguments import Schema, target_of

_HOLD_ONE = {"items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"}
_HOLD_ONE |= {"additionalProperties", "unevaluatedProperties", "propertyNames"}
_HOLD_A_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_HOLD_BY_NAME = {"properties", "dependentSchemas", "patternProperties"}
_HOLD_VALUES = {"default", "const", "enum", "examples"}
_DROPPED = {"$schema", "$id", "id", "$anchor", "$defs", "definitions", "$dynamicRef", "$recursiveRef", "dependencies"}
_NOT_AT_THE_ROOT = {"nullable", "$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}


def adapt(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """The schema to show, and the alias of each argument or field that has one."""
    rewriter = _Rewriter(schema)
    root = rewriter.rewrite(_flattened(schema, schema, ()))
    root.pop("title", None)  # such as "get_orderArguments": the tool has a name and a description of its own
    shown = {"properties": {}} | root | {"type": "object"}
    return shown | ({"$defs": rewriter.definitions} if rewriter.definitions else {}), rewriter.aliases


def _flattened(schema: Schema, node: object, followed: tuple[str, ...]) -> Schema:
    """One object with the arguments of all its parts. It requires only what each form of the call requires."""
    if not isinstance(node, dict):
        return {}
    flat = {keyword: value for keyword, value in node.items() if keyword not in _NOT_AT_THE_ROOT}
    parts = [_flattened(schema, part, followed) for part in node.get("allOf", [])]
    if "$ref" in node and node["$ref"] not in followed:
        parts.append(_flattened(schema, target_of(schema, node["$ref"]), (*followed, node["$ref"])))
    for keyword, how_many in (("anyOf", "at least"), ("oneOf", "exactly")):
        if forms := [_flattened(schema, form, followed) for form in node.get(keyword, [])]:
            parts.append(_any_of(forms, how_many))
    for part in parts:
        joined = {
            "properties": _properties_of([flat, part], "allOf"),
            "required": list(dict.fromkeys([*flat.get("required", []), *part.get("required", [])])),
            "description": "\n".join(filter(None, [flat.get("description"), part.get("description")])),
        }
        flat = part | flat | {keyword: value for keyword, value in joined.items() if value}
    return flat


def _any_of(forms: list[Schema], how_many: str) -> Schema:
    lines = [f"- {_in_words(form)}" for form in forms]
    return {
        "properties": _properties_of(forms, "anyOf"),
        "required": [
            name for name in forms[0].get("required", []) if all(name in form.get("required", []) for form in forms)
        ],
        "description": "\n".join([f"The arguments must fit {how_many} one of these forms (? marks optional):", *lines]),
    }


def _properties_of(parts: list[Schema], combined_by: str) -> Schema:
    found: dict[str, list[object]] = {}
    for part in parts:
        for name, node in part.get("properties", {}).items():
            if node not in found.setdefault(name, []):
                found[name].append(node)
    return {name: nodes[0] if len(nodes) == 1 else {combined_by: nodes} for name, nodes in found.items()}


def _in_words(form: Schema) -> str:
    required, words = form.get("required", []), []
    for name, node in (dict.fromkeys(required) | form.get("properties", {})).items():
        values = ([node["const"]] if "const" in node else node.get("enum", [])) if isinstance(node, dict) else []
        fixed = f"={json.dumps(values[0], ensure_ascii=False)}" if len(values) == 1 else ""
        words.append(f"{name}{'' if name in required else '?'}{fixed}")
    said = ", ".join(words) or "no more arguments"
    return f"{said} ({' '.join(form['description'].split())})" if form.get("description") else said


class _Rewriter:
    """Rewrites a schema for providers.

    The target of each `$ref` moves to `$defs`, since its old location may have been renamed or merged away.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._places: dict[str, str] = {}
        self.definitions: Schema = {}
        self.aliases = aliases_for(_names_in(schema), ARGUMENT_NAME)

    def rewrite(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        rewritten = {
            keyword: self._value_of(keyword, value)
            for keyword, value in _in_todays_draft(node).items()
            # A model that reads `"default": null` sends null, which few such schemas allow.
            if keyword not in _DROPPED and (keyword, value) != ("default", None)
        }
        return _or_null(rewritten) if rewritten.pop("nullable", None) is True else rewritten

    def _value_of(self, keyword: str, value: Any) -> Any:
        if keyword in _HOLD_ONE:
            return self.rewrite(value)
        if keyword in _HOLD_A_LIST:
            return [self.rewrite(part) for part in value]
        if keyword in _HOLD_BY_NAME:
            return dict(self._named(name, self.rewrite(part)) for name, part in value.items())
        if keyword in _HOLD_VALUES:
            return with_keys_renamed(value, self.aliases)
        if keyword == "required":
            return [self.aliases.get(name, name) for name in value]
        if keyword == "dependentRequired":
            return {self.aliases.get(name, name): self._value_of("required", rest) for name, rest in value.items()}
        return self._moved(value) if keyword == "$ref" else value

    def _named(self, name: str, node: Any) -> tuple[str, Any]:
        if isinstance(node, dict) and node.get("title") == name.replace("_", " ").title():
            del node["title"]  # pydantic makes one from every name, and each call to the model would pay for it
        if name in self.aliases and isinstance(node, dict):
            node = node | {"description": f"This is `{name}`. {node.get('description', '')}".strip()}
        return self.aliases.get(name, name), node

    def _moved(self, reference: str) -> str:
        if reference not in self._places:
            place = reference.rpartition("/")[2]
            if not ARGUMENT_NAME.fullmatch(place):
                place = "part"
            while place in self._places.values():
                place += "_"
            self._places[reference] = place
            self.definitions[place] = self.rewrite(target_of(self._schema, reference) or {})
        return f"#/$defs/{self._places[reference]}"


def _or_null(node: Schema) -> Schema:
    """OpenAPI's `nullable: true`, in JSON Schema's own words."""
    if isinstance(node.get("type"), str) and node.keys().isdisjoint({*_NOT_AT_THE_ROOT, "if"}):
        return node | {"type": list(dict.fromkeys([node["type"], "null"]))}
    notes = {keyword: node[keyword] for keyword in ("title", "description", "default") if keyword in node}
    return notes | {"anyOf": [{key: part for key, part in node.items() if key not in notes}, {"type": "null"}]}


def _in_todays_draft(node: Schema) -> Schema:
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    return node


def _names_in(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        for keyword, value in node.items():
            if keyword == "properties" and isinstance(value, dict):
                yield from value
                yield from _names_in(list(value.values()))
            elif keyword not in _HOLD_VALUES:
                yield from _names_in(value)
    elif isinstance(node, list):
        for part in node:
            yield from _names_in(part)
