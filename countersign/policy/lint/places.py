"""Where a policy holds expressions."""

from collections.abc import Iterator
from string import Formatter

from countersign.policy.model.policy import Policy
from countersign.settings.yaml_document import KeyPath


def expressions_of(policy: Policy) -> Iterator[tuple[KeyPath, str]]:
    """Yield every expression with its place in the file. The fields of a `title` or a `link` count as expressions."""
    for tool, rules in policy.tools.items():
        for name, fact in rules.facts.items():
            yield from ((("tools", tool, "facts", name, *key), text) for key, text in fact.texts.items())
            if fact.expr:
                yield ("tools", tool, "facts", name, "expr"), fact.expr
            yield from ((("tools", tool, "facts", name, "args", key), text) for key, text in fact.args.items())
        yield from ((("tools", tool, "totals", name, "per"), it.per) for name, it in rules.totals.items() if it.per)
        for key, expressions in (("show", rules.show), ("pin", rules.pin)):
            yield from ((("tools", tool, key, index), text) for index, text in enumerate(expressions))
        for keys, template in rules.templates:
            yield from ((("tools", tool, *keys), field) for _, field, _, _ in Formatter().parse(template) if field)
    for index, gate in enumerate(policy.gates):
        for key, expression in (("condition", gate.condition), ("approvers_from", gate.approvers_from)):
            if expression:
                yield ("gates", index, key), expression
