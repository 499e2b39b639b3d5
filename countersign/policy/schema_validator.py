"""Builds the validator for a tool's JSON Schema, from jsonschema's public keyword hooks.

Every keyword that runs a pattern is replaced, so that patterns are ECMAScript's and have a time limit.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, Literal
from urllib.parse import unquote

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, FormatChecker, SchemaError
from jsonschema.exceptions import ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from jsonschema_specifications import REGISTRY as META_SCHEMAS  # type: ignore[import-untyped]
from referencing import Registry
from referencing.jsonschema import specification_with

from countersign.text import patterns, schema_patterns

Schema = dict[str, Any]
Errors = Iterable[ValidationError]
Keyword = Callable[[Any, Any, Any, Schema], Errors | None]
# "arguments" honours `nullable` and checks `multipleOf` in decimals. "strict_integers" does too, and refuses 30.0 for
# an integer. "standard" does none of this, like the validator of an MCP client.
Reading = Literal["arguments", "strict_integers", "standard"]

_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_COMPARED = ("const", "enum")
_VALUE_FORMATS, _SCHEMA_FORMATS = FormatChecker(["date"]), FormatChecker([])


@lru_cache(maxsize=1024)
def validator_of(schema_json: str, reading: Reading = "arguments") -> Validator:
    """The validator for a schema. Raises `SchemaError` if the schema is broken."""
    schema = json.loads(schema_json)
    # jsonschema's default registry downloads a remote $ref; this one cannot.
    return _extended(_dialect_of(schema), reading)(
        _without_dialects(schema), registry=_meta_schemas(), format_checker=_VALUE_FORMATS
    )


def _dialect_of(schema: Schema) -> Any:
    """The draft that a schema names, or else the newest that takes it. Schemas made from OpenAPI seldom name one."""
    dialect: Any = validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema, format_checker=_SCHEMA_FORMATS)
    except SchemaError:
        for older in () if "$schema" in schema else (Draft7Validator, Draft4Validator):
            with suppress(SchemaError):
                older.check_schema(schema, format_checker=_SCHEMA_FORMATS)
                return older
        raise
    return dialect


def _without_dialects(schema: Schema) -> Any:
    """A copy with no `$schema`, under which jsonschema would go back to its own keywords.

    The values of `const` and `enum` stay whole, unless a reference may lead into one.
    """
    steps = {step for reference in _references(schema) for step in unquote(reference).split("/")}
    kept = [keyword for keyword in _COMPARED if keyword not in steps]

    def copy(node: Any, holds_names: bool = False) -> Any:
        if isinstance(node, list):
            return [copy(part) for part in node]
        if not isinstance(node, dict):
            return node
        return {
            key: part if key in kept and not holds_names else copy(part, key in _BY_NAME and not holds_names)
            for key, part in node.items()
            if not (key == "$schema" and isinstance(part, str))
        }

    return copy(schema)


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (node[key] for key in ("$ref", "$dynamicRef") if isinstance(node.get(key), str))
        node = list(node.values())
    if isinstance(node, list):
        for part in node:
            yield from _references(part)


@cache
def _meta_schemas() -> Registry[Any]:
    """The drafts' own schemas, without `$schema`. A tool's schema may refer to one, and that may refer back."""
    drafts = {uri: META_SCHEMAS.contents(uri) for uri in META_SCHEMAS}
    resources = [
        (uri, specification_with(draft["$schema"]).create_resource(_without_dialects(draft)))
        for uri, draft in drafts.items()
    ]
    return Registry().with_resources(resources).crawl()


@cache
def _extended(dialect: Any, reading: Reading) -> type[Validator]:
    own: dict[str, Keyword] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
    }
    if reading != "standard":
        own["multipleOf"] = _multiple_of
    keywords = {name: _wrapped(name, own.get(name, check), reading) for name, check in dialect.VALIDATORS.items()}

    def is_integer(_: object, value: object) -> bool:
        return type(value) is int or (reading != "strict_integers" and isinstance(value, float) and value.is_integer())

    types = dialect.TYPE_CHECKER.redefine("integer", is_integer)
    extended: type[Validator] = extend(dialect, keywords, type_checker=types)  # type: ignore[no-untyped-call]
    return extended


def _wrapped(keyword: str, check: Keyword, reading: Reading) -> Keyword:
    """A keyword's check, which also lets null past `nullable: true`, and answers a `_Survey`."""

    def wrapped(validator: Any, rule: Any, value: Any, schema: Schema) -> Errors | None:
        if value is None and reading != "standard" and schema.get("nullable") is True:
            return None
        if isinstance(value, _Survey) and keyword not in _Survey.FOLLOWED:
            return value.visit(validator, keyword, rule, schema)
        return check(validator, rule, value, schema)

    return wrapped


class _Survey:
    """Stands in for an object, to note which of its keys a schema evaluates. jsonschema follows the references."""

    FOLLOWED = ("$ref", "$dynamicRef", "$recursiveRef", "allOf")

    def __init__(self, value: dict[str, Any]) -> None:
        self.value = value
        self.evaluated: set[str] = set()

    def visit(self, validator: Any, keyword: str, rule: Any, schema: Schema) -> Errors:
        def fits(part: Any) -> bool:
            return next(validator.descend(self.value, part), None) is None

        parts = []
        match keyword:
            case "properties":
                self.evaluated.update(rule)
            case "patternProperties":
                self.evaluated.update(name for name in self.value if _matches_any(rule, name))
            case "additionalProperties" | "unevaluatedProperties":
                self.evaluated.update(self.value)
            case "anyOf" | "oneOf":
                parts = [part for part in rule if fits(part)]
            case "dependentSchemas":
                parts = [part for name, part in rule.items() if name in self.value]
            case "if":
                parts = [rule, schema.get("then", True)] if fits(rule) else [schema.get("else", True)]
        for part in parts:
            yield from validator.descend(self, part)


def _pattern(validator: Any, pattern: str, value: Any, _: Schema) -> Errors:
    if isinstance(value, str) and not schema_patterns.search(pattern, value):
        yield ValidationError("pattern")


def _pattern_properties(validator: Any, parts: Schema, value: Any, _: Schema) -> Errors:
    for name in value if isinstance(value, dict) else ():
        for pattern, part in parts.items():
            if schema_patterns.search(pattern, name):
                yield from validator.descend(value[name], part, path=name, schema_path=pattern)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Schema) -> Errors:
    if isinstance(value, dict):
        named, forms = schema.get("properties", {}), schema.get("patternProperties", {})
        others = [name for name in value if name not in named and not _matches_any(forms, name)]
        yield from _check_others(validator, rule, value, others)


def _unevaluated_properties(validator: Any, rule: Any, value: Any, schema: Schema) -> Errors:
    if isinstance(value, dict):
        survey = _Survey(value)
        rest = {key: part for key, part in schema.items() if key not in ("unevaluatedProperties", "$id")}
        list(validator.descend(survey, rest))
        yield from _check_others(validator, rule, value, [name for name in value if name not in survey.evaluated])


def _check_others(validator: Any, rule: Any, value: dict[str, Any], names: list[str]) -> Errors:
    if rule is not False:
        for name in names:
            yield from validator.descend(value[name], rule, path=name)
    elif names:
        yield ValidationError("properties")


def _matches_any(forms: Iterable[str], name: str) -> bool:
    return any(schema_patterns.search(form, name) for form in forms)


def _multiple_of(validator: Any, step: float, value: Any, _: Schema) -> Errors:
    """Check `multipleOf` in decimals. In floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and (not math.isfinite(step) or Fraction(str(value)) % Fraction(str(step))):
        yield ValidationError("multipleOf")


@_VALUE_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or (":" in value and bool(datetime.fromisoformat(value.upper())))


@_SCHEMA_FORMATS.checks("regex", raises=patterns.error)
def _is_pattern(value: object) -> bool:
    if isinstance(value, str):
        schema_patterns.compile(value)
    return True
