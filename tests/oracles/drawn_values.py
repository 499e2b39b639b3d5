"""Seeded schemas and arguments for the values oracle. Arguments are JSON text, so nothing rounds them on the way in."""

from dataclasses import dataclass
from decimal import Decimal

# Every way in must take these.
ORDINARY_INTEGERS = ["0", "-0", "7", "-5000", "9007199254740993", "-9223372036854775807"]
ORDINARY_INTEGERS += ["18446744073709551617", "-" + "9" * 40]
ORDINARY_FRACTIONS = ["0.30000000000000004", "126.97796919999999", "-0.0", "19.990", "1E2", "2.5e-7", "5e-324"]
WHOLE_FRACTIONS = ["30.0", "-0.0", "3e1", "1.20E3"]  # which an integer takes, and gets without the point
# A way in may refuse these, by name. If it takes one, the tool must get it whole.
HARD_INTEGERS = ["1" + "0" * 299 + "1", "9" * 400, "7" * 5001]
HARD_FRACTIONS = [
    *["1e400", "-1e400", "1e-400", "1e99999999999999999999", "NaN", "Infinity", "-Infinity", "6.022e23"],
    *["12345678901234567.89", "9007199254740993.0", "100.000000000000000001", "1.123456789012345678"],
]
TEXTS = ['"5000"', '"007"', '"1e400"', '"12345678901234567.89"', '"-0"', '"NaN"', '"null"', '"1,000"', '"오천"']
TWICE = '{"n": 1, "n": 5000}'

NUMBER = {"type": "number"}
LEAVES = [
    NUMBER,
    {"type": "integer"},
    {"type": "integer", "nullable": True},
    {"type": "number", "multipleOf": 0.01},
    {"type": "string"},
    {"type": ["number", "null"]},
    {"anyOf": [NUMBER, {"type": "string"}]},  # as pydantic describes a Decimal
    {},
]
NAMES = ("alpha", "bravo", "charlie")


@dataclass(frozen=True)
class Drawn:
    tool: str
    arguments: tuple  # of (name, JSON text). A name may come twice
    hard: str = ""  # the one argument for which the call may be refused

    @property
    def text(self):
        return "{" + ", ".join(f'"{name}": {value}' for name, value in self.arguments) + "}"


def draw_schema(random):
    return {"type": "object", "properties": {name: _node(random, depth=2) for name in NAMES}}


def draw_call(random, tool, schema):
    """Arguments that fit the schema. In two calls of five, one of them is hard."""
    names = random.sample(NAMES, random.randint(1, len(NAMES)))
    hard = names[0] if random.random() < 0.4 else ""
    arguments = [(name, _value(random, schema["properties"][name], name == hard)) for name in names]
    if hard and random.random() < 0.15:
        arguments.append((hard, _value(random, schema["properties"][hard], is_hard=False)))
    return Drawn(tool, tuple(arguments), hard)


def draw_payments(random, tool, limit):
    """Payments to one account that come to just the limit, and then a little more. Some begin with an odd amount."""
    cuts = sorted(random.sample(range(1, limit * 100), 2))
    parts = [str(Decimal(end - start) / 100) for start, end in zip([0, *cuts], [*cuts, limit * 100], strict=True)]
    odd = ["-5000", "-0.01", '"5000"', '"0.01"', '"-5000"', "null", "1e-30", "1" + "0" * 17, "1e400", "[-5000, 1]"]
    amounts = [
        *random.sample(odd, random.randint(0, 1)),
        *random.choice([parts, [parts[0], f"[{parts[1]}, {parts[2]}]"]]),
        random.choice(["0.01", '"0.01"', "1e-30", "4000"]),
    ]
    return [payment(tool, amount, random.choice(["7", "7.0", '"7"'])) for amount in amounts]


def payment(tool, amount, account="7"):
    return Drawn(tool, (("account", account), ("amount", amount)), hard="amount" if amount == "1e400" else "")


def _node(random, depth):
    match random.choice(["leaf", "leaf", "leaf", "array", "object"]) if depth else "leaf":
        case "array":
            return {"type": "array", "items": _node(random, depth - 1)}
        case "object":
            return {"type": "object", "properties": {key: _node(random, depth - 1) for key in ("x", "y")}}
    return random.choice(LEAVES)


def _value(random, node, is_hard):
    kind = node.get("type")
    if kind == "array":
        return "[" + ", ".join(_value(random, node["items"], is_hard) for _ in range(random.randint(1, 2))) + "]"
    if kind == "object":
        members = [f'"{key}": {_value(random, part, is_hard)}' for key, part in node["properties"].items()]
        return "{" + ", ".join(members) + "}"
    if kind == "string":
        return random.choice(TEXTS)
    if "multipleOf" in node:
        return random.choice(["19.99", "0.07", str(Decimal(random.randint(-(10**12), 10**12)) / 100)])
    if is_hard:
        return random.choice(HARD_INTEGERS + HARD_FRACTIONS * (kind != "integer") + [TWICE] * 4 * (not node))
    choices = [random.choice(ORDINARY_INTEGERS), str(random.randint(-(10**15), 10**15))]
    if kind == "integer":
        choices += random.sample(WHOLE_FRACTIONS, 2)
    else:
        cents = Decimal(random.randint(-(10**14), 10**14)) / 100
        choices += [random.choice(ORDINARY_FRACTIONS), repr(random.uniform(-180, 180)), str(cents)]
    choices += ["null"] * 2 * (not node or "nullable" in node or kind == ["number", "null"])
    choices += [random.choice(TEXTS)] * 2 * (kind is None) + ["true", "false"] * (not node)
    return random.choice(choices)
