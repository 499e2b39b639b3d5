"""Checks the card's fields and the Edit form against real tools' schemas, with made-up arguments.

    python -m bench.forms DATA_DIR

DATA_DIR holds schemas_*.jsonl: one tool per line, with its `name` and `inputSchema`.
docs/measurements.md says how to make them.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from bot.views.arguments import argument_blocks, in_full, paged
from bot.views.blocks import Block, modal
from bot.views.edit_form import form_blocks, read_form
from countersign.policy import arguments as checks
from sandbox.blockkit import problems, view_problems

CALLS_PER_TOOL = 50
TEXTS = [
    "A-1042",
    "부산 출장",
    "",
    " ",
    " padded ",
    "two\nlines",
    "a\r\nb",
    "<!here> & *x*",
    "a\u202eb",
    "긴 글 " * 900,
]
INTEGERS = [0, 1, -7, 60_000, 2**63]


def made_up(schema: checks.Schema, node: object, chance: random.Random) -> Any:
    """A value of the node's type, awkward more often than not."""
    shape = checks.resolved(schema, node)
    if "anyOf" in shape:
        return made_up(schema, chance.choice(shape["anyOf"]), chance)
    if "enum" in shape:
        return chance.choice(shape["enum"])
    kind = shape.get("type", "string")
    match chance.choice(kind) if isinstance(kind, list) else kind:
        case "object":
            given = [name for name in shape["properties"] if name in shape["required"] or chance.random() < 0.5]
            return {name: made_up(schema, shape["properties"][name], chance) for name in given}
        case "array":
            count = shape.get("minItems", 0) + chance.randrange(4)
            return [made_up(schema, shape.get("items"), chance) for _ in range(count)]
        case "string":
            return chance.choice(TEXTS)
        case "integer":
            return chance.choice(INTEGERS)
        case "number":
            return chance.choice([*INTEGERS, 1.0, 0.1, 1e-9, 1e21])
        case "boolean":
            return chance.random() < 0.5
    return None


def untouched(blocks: list[Block]) -> dict[str, Any]:
    """What Slack submits for a form that nobody changed."""
    elements = {block["block_id"]: block["element"] for block in blocks if block["type"] == "input"}
    return {block_id: {element["action_id"]: _state(element)} for block_id, element in elements.items()}


def _state(element: Block) -> Block:
    match element["type"]:
        case "static_select":
            return {"selected_option": element.get("initial_option")}
        case "multi_static_select":
            return {"selected_options": element.get("initial_options", [])}
        case "datepicker":
            return {"selected_date": element.get("initial_date")}
    return {"value": element.get("initial_value")}


def outcomes(schema: checks.Schema, arguments: dict[str, Any]) -> dict[str, bool]:
    form = form_blocks(schema, arguments)
    edited, errors = read_form(schema, arguments, untouched(form))
    pages = paged(in_full(schema, arguments))
    return {
        "valid card fields": not problems(argument_blocks(schema, arguments)[0], "message"),
        "valid full pages": not any(view_problems(modal("Arguments", page)) for page in pages),
        "valid form": not view_problems(modal("Edit", form, submit="Save")),
        "exact round trip": json.dumps(edited) == json.dumps(arguments),
        "errors only where the schema objects": bool(errors) == bool(checks.validate(schema, arguments)),
    }


def main(folder: Path) -> None:
    tools = [
        json.loads(line) for file in sorted(folder.glob("schemas_*.jsonl")) for line in file.read_bytes().splitlines()
    ]
    if not tools:
        sys.exit(f"No schemas_*.jsonl in {folder}")
    chance = random.Random(0)
    passed: Counter[str] = Counter()
    valid = 0
    for schema in (tool["inputSchema"] for tool in tools for _ in range(CALLS_PER_TOOL)):
        arguments = made_up(schema, schema, chance)
        valid += not checks.validate(schema, arguments)
        passed.update({check: int(good) for check, good in outcomes(schema, arguments).items()})
    calls = len(tools) * CALLS_PER_TOOL
    print(f"{len(tools)} schemas, {calls} calls, of which {valid} satisfy their schema")
    for check, count in passed.items():
        print(f"{check}: {count}/{calls}")
    sys.exit(min(passed.values()) < calls)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
