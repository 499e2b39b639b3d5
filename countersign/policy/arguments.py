"""Validates a call's arguments against its tool's JSON Schema, and fills in the defaults."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from decimal import Decimal
from functools import lru_cache, reduce
from operator import getitem
from typing import Any

from jsonschema.exceptions import SchemaError, UnknownType
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from countersign.policy.argument_messages import ArgumentProblem, explain_error
from countersign.policy.schema_validator import validator_of
from countersign.text import patterns, schema_patterns
from countersign.text.exact_json import LongNumber, Repeated
from countersign.text.i18n import Message, message

Schema = dict[str, Any]

MAX_BYTES = 200_000
MAX_DEPTH = 20
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")  # Postgres refuses these
_BROKEN = (SchemaError, UnknownType, Unresolvable, re.error, RecursionError, TypeError, AttributeError)


def resolved(schema: Schema, node: object) -> Schema:
    """A part of `schema` with its local `$ref` and its `allOf` folded in. Describes; does not validate."""
    merged: Schema = {}
    pending, followed = [node], set()
    while pending:
        part = pending.pop(0)
        if not isinstance(part, dict):
            continue
        inherited = {**_typed(merged, "properties", dict)}
        for name, declaration in _typed(part, "properties", dict).items():
            inherited[name] = {"allOf": [inherited[name], declaration]} if name in inherited else declaration
        required = [*merged.get("required", []), *_typed(part, "required", list)]
        merged = {**part, **merged, "properties": inherited, "required": required}
        if (reference := _typed(part, "$ref", str)) and reference not in followed:
            followed.add(reference)
            pending.append(target_of(schema, reference))
        pending += _typed(part, "allOf", list)
    return {keyword: value for keyword, value in merged.items() if keyword not in ("$ref", "allOf")}


def declared(schema: Schema) -> dict[str, Schema]:
    """Return each top-level argument's resolved schema, in the tool's order.

    Arguments that appear only in some branches of the schema, such as under `anyOf`, come last.
    """
    return _declared(json.dumps(schema))


@lru_cache(maxsize=1024)
def _declared(schema_json: str) -> dict[str, Schema]:
    schema = json.loads(schema_json)
    always = {name: resolved(schema, node) for name, node in resolved(schema, schema).get("properties", {}).items()}
    sometimes: dict[str, list[Schema]] = {}
    for shape in _shapes(schema):
        for name, node in _typed(shape, "properties", dict).items():
            if name not in always:
                form = {keyword: value for keyword, value in resolved(schema, node).items() if keyword != "default"}
                if form not in sometimes.setdefault(name, []):
                    sometimes[name].append(form)
    return always | {name: forms[0] if len(forms) == 1 else {"anyOf": forms} for name, forms in sometimes.items()}


@patterns.one_budget()
def with_defaults(schema: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments as they are evaluated, shown and sent: defaults added, and 30.0 as 30 for an integer."""
    return _with_integers(schema, _filled(schema, arguments))


def _with_integers(schema: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn each whole float into an int where the schema asks for an integer. Many servers refuse 30.0 there."""
    with suppress(*_BROKEN, patterns.Unfinished, OverflowError, ValueError):
        if not _holds_a_whole_float(arguments):
            return arguments
        changed = deepcopy(arguments)
        errors = list(validator_of(json.dumps(schema), "strict_integers").iter_errors(arguments))
        while errors:
            error: Any = errors.pop()
            errors += error.context
            if error.validator == "type" and "integer" in error.validator_value and _is_whole_float(error.instance):
                *path, last = error.absolute_path
                reduce(getitem, path, changed)[last] = int(Decimal(repr(error.instance)))  # 1e23 as it was written
        return changed
    return arguments


def _is_whole_float(value: object) -> bool:
    return type(value) is float and value.is_integer()


def _holds_a_whole_float(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_a_whole_float, value.values() if isinstance(value, dict) else value))
    return _is_whole_float(value)


def _filled(schema: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    """Add the schema's defaults, except one that it would refuse, alone or beside these arguments."""
    absent = {name: node for name, node in declared(schema).items() if name not in arguments}
    defaults = {name: deepcopy(node["default"]) for name, node in absent.items() if "default" in node}
    if not defaults or not validate(schema, arguments | defaults):
        return arguments | defaults
    filled, problems = dict(arguments), set(validate(schema, arguments))
    for name, value in defaults.items():
        if problems.issuperset(validate(schema, filled | {name: value})):
            filled[name] = value
    return filled


@patterns.one_budget()
def why_broken(schema: Schema) -> str:
    """Return why no call can be validated against this schema, or "" if the schema is usable."""
    try:
        validator_of(json.dumps(schema))
    except SchemaError as error:
        return f"at {'/'.join(map(str, error.path)) or 'its root'}, {error.message[:200]}"
    except (RecursionError, TypeError, AttributeError, OverflowError):
        return "it cannot be read"
    except patterns.Unfinished:  # which may pass, and refuses a call for as long as it lasts
        pass
    return ""


@patterns.one_budget()
def validate(schema: Schema, arguments: dict[str, Any]) -> list[ArgumentProblem]:
    """Return every problem with these arguments, or an empty list if they are valid."""
    if not isinstance(arguments, dict):
        return [ArgumentProblem("", message("The arguments must be a JSON object."))]
    if found := unfit_values(arguments):
        return found
    try:
        for error in validator_of(json.dumps(schema)).iter_errors(arguments):
            found += explain_error(error)
        found += [
            ArgumentProblem(name, message("The tool has no such argument.")) for name in _unknown(schema, arguments)
        ]
    except _BROKEN:
        return [ArgumentProblem("", message("The tool's schema is broken, so its arguments cannot be checked."))]
    except patterns.Unfinished:
        why = message("A pattern in the tool's schema ran out of time, so these arguments cannot be checked.")
        return [ArgumentProblem("", why)]
    except OverflowError:
        return [ArgumentProblem("", message("A number is too large to be checked."))]
    return list(dict.fromkeys(found))


@patterns.one_budget()
def clients_accept(schema: Schema, value: object) -> bool:
    """Whether a value fits a schema as an MCP client's validator reads it. False if that cannot be told."""
    with suppress(*_BROKEN, patterns.Unfinished, OverflowError, ValueError):
        return validator_of(json.dumps(schema), "standard").is_valid(value)  # type: ignore[arg-type]
    return False


def _shapes(schema: Schema) -> Iterator[Schema]:
    """The root, and every part of the schema that may describe the arguments as a whole."""
    pending: list[object] = [schema]
    followed = set()
    while pending:
        if not isinstance(shape := pending.pop(0), dict):
            continue
        yield shape
        if (reference := _typed(shape, "$ref", str)) and reference not in followed:
            followed.add(reference)
            pending.append(target_of(schema, reference))
        pending += [part for keyword in ("allOf", "anyOf", "oneOf") for part in _typed(shape, keyword, list)]
        pending += [shape.get("then"), shape.get("else"), *_typed(shape, "dependentSchemas", dict).values()]


def _typed(node: Schema, keyword: str, kind: type) -> Any:
    """Return a keyword's value, or an empty `kind` if it is missing or has the wrong type."""
    return node[keyword] if isinstance(node.get(keyword), kind) else kind()


def target_of(schema: Schema, reference: str) -> object:
    try:
        return Registry().with_resource("", DRAFT202012.create_resource(schema)).resolver().lookup(reference).contents
    except (Unresolvable, ValueError, TypeError, AttributeError):
        return None


def unfit_values(
    arguments: dict[str, Any], other_flaw: Callable[[object], str | None] = lambda _: None
) -> list[ArgumentProblem]:
    """Return the problems that apply whatever the schema: too large, too deep, or not sendable unchanged.

    `other_flaw` may reject further values. The walk uses no recursion, and stops at the limits.
    """
    too_large = [ArgumentProblem("", message("The arguments are over the limit of {size} kB.", size=MAX_BYTES // 1000))]
    found = []
    pending = [("", part, 2) for part in arguments]
    pending += [("" if _UNSTORABLE.search(str(name)) else name, value, 2) for name, value in arguments.items()]
    least_size = 0
    while pending:
        name, value, depth = pending.pop()
        least_size += len(value) + 1 if isinstance(value, str) else 1
        if least_size > MAX_BYTES:
            return too_large
        if isinstance(value, dict | list):
            if depth > MAX_DEPTH:
                return [
                    ArgumentProblem(name, message("Nested deeper than the limit of {depth} levels.", depth=MAX_DEPTH))
                ]
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            pending += [(name, part, depth + 1) for part in parts]
        elif flaw := _flaw(value) or other_flaw(value):
            found.append(ArgumentProblem(name, flaw))
    if not found and len(json.dumps(arguments, ensure_ascii=False, separators=(",", ":")).encode()) > MAX_BYTES:
        return too_large
    return list(dict.fromkeys(reversed(found)))


def _flaw(value: object) -> Message | None:
    match value:
        case str() if _UNSTORABLE.search(value):
            return message("Contains a NUL or a broken Unicode character.")
        case Repeated():
            return message("It is given twice, or holds a key that is. Keep one.")
        case LongNumber() | int() if isinstance(value, LongNumber) or value.bit_length() > 1023:
            return message(
                "A number in it cannot be passed on exactly. Keep to 15 significant digits and a size between "
                "1e-300 and 1e300, or send it as text if the tool takes text."
            )
        case float() if not math.isfinite(value):
            return message("Must be a finite number.")
        case str() | int() | float() | None:
            return None
    return message("Must be a JSON value.")


def _unknown(schema: Schema, arguments: dict[str, Any]) -> list[str]:
    root = resolved(schema, schema)
    shapes = list(_shapes(schema))
    known = {name for shape in shapes for name in shape.get("properties", {})}
    stated = root.get("additionalProperties", root.get("unevaluatedProperties"))
    if stated is not False and (stated is not None or not known):
        return []
    forms = [form for shape in shapes for form in shape.get("patternProperties", {})]
    others = [name for name in arguments if name not in known]
    return [name for name in others if not any(schema_patterns.search(form, name) for form in forms)]
