"""JSON Schema validation errors as plain sentences, each tied to the argument that it is about."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jsonschema import ValidationError

from countersign.text import schema_patterns
from countersign.text.i18n import Message, message


@dataclass(frozen=True)
class ArgumentProblem:
    name: str  # the top-level argument, or "" for the call as a whole
    message: str | Message  # never quotes the value, which may be a secret


def explain_error(error: ValidationError) -> Iterator[ArgumentProblem]:
    """The problems that one validation error stands for."""
    # Of `anyOf` branches, only those of the value's own type have something useful to say.
    mistyped = {e.relative_schema_path[0] for e in error.context if e.validator == "type" and not e.relative_path}
    fitting = [e for e in error.context if e.relative_schema_path and e.relative_schema_path[0] not in mistyped]
    if len({e.relative_schema_path[0] for e in fitting}) == 1:
        for cause in fitting:
            yield from explain_error(cause)
        return
    # A key that the schema does not name is user data and may be secret, so it is shown as "*".
    path = [
        str(step) if level == 0 or isinstance(step, int) or step in error.absolute_schema_path else "*"
        for level, step in enumerate(error.absolute_path)
    ]
    rule: Any = error.validator_value
    instance: Any = error.instance
    if error.validator == "required":
        yield from (_located([*path, name], message("A value is required.")) for name in rule if name not in instance)
    elif error.validator == "additionalProperties" and not path:
        node: Any = error.schema
        yield from (
            ArgumentProblem(name, message("The tool has no such argument."))
            for name in instance
            if name not in node.get("properties", {})
            and not any(schema_patterns.search(each, name) for each in node.get("patternProperties", {}))
        )
    elif mistyped and not fitting:
        cause = next(e for e in error.context if e.validator == "type" and not e.relative_path)
        yield _located(path, _sentence("type", cause.validator_value))
    else:
        yield _located(path, _sentence(str(error.validator), rule))


def _located(path: list[str], problem: Message) -> ArgumentProblem:
    if len(path) > 1:
        problem = message("At {place}: {problem}", place=".".join(path), problem=problem)
    return ArgumentProblem(path[0] if path else "", problem)


def _sentence(keyword: str, rule: Any) -> Message:
    match keyword, rule:
        case "type", [first, *_]:
            return _sentence("type", next((kind for kind in rule if kind != "null"), first))
        case "type", "string":
            return message("Must be text.")
        case "type", "integer":
            return message("Must be a whole number.")
        case "type", "number":
            return message("Must be a number.")
        case "type", "boolean":
            return message("Must be true or false.")
        case "type", "array":
            return message("Must be a list.")
        case "type", "object":
            return message("Must be a JSON object.")
        case "format", "date":
            return message("Must be a date, written as YYYY-MM-DD.")
        case "format", "date-time":
            return message("Must be a date and time, written as YYYY-MM-DDThh:mm:ssZ.")
        case "enum", _:
            choices = [json.dumps(choice, ensure_ascii=False) for choice in rule]
            return message("Must be one of {choices}.", choices=", ".join(choices[:10] + ["…"] * (len(choices) > 10)))
        case "const", _:
            return _sentence("enum", [rule])
        case "minimum", _:
            return message("Must be at least {limit}.", limit=f"{rule:,}")
        case "maximum", _:
            return message("Must be at most {limit}.", limit=f"{rule:,}")
        case "exclusiveMinimum", _:
            return message("Must be more than {limit}.", limit=f"{rule:,}")
        case "exclusiveMaximum", _:
            return message("Must be less than {limit}.", limit=f"{rule:,}")
        case "multipleOf", _:
            return message("Must be a multiple of {step}.", step=f"{rule:,}")
        case (("minLength" | "minItems"), 1):
            return message("Must not be empty.")
        case "minLength", _:
            return message("Must have at least {count} characters.", count=rule)
        case "maxLength", _:
            return message("Must have at most {count} characters.", count=rule)
        case "minItems", _:
            return message("Must have at least {count} items.", count=rule)
        case "maxItems", _:
            return message("Must have at most {count} items.", count=rule)
        case "uniqueItems", _:
            return message("Must not repeat an item.")
        case "pattern", _:
            return message("Must match the pattern {pattern}.", pattern=rule)
        case "additionalProperties", _:
            return message("Has a field that the tool does not know.")
    return message("Does not have a form that the tool accepts.")
