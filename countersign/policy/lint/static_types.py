"""Static types: what is known of a value before any call is made, read from a tool's JSON Schema."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from countersign.policy.arguments import Schema, resolved
from countersign.policy.strict_operators import KIND_NAMES, kind_of
from countersign.text.i18n import Message, message

NUMBER, TEXT, TRUTH, LIST, OBJECT = map(kind_of, (0, "", True, [], {}))
_KIND_OF_TYPE = {"integer": NUMBER, "number": NUMBER, "string": TEXT, "boolean": TRUTH, "array": LIST, "object": OBJECT}
_MOST_ALTERNATIVES = 50


def name_of_kind(kind: str | None) -> Message:
    """Return the name of a kind of value, for use in a message. None is any kind."""
    return KIND_NAMES[kind] if kind else message("a value")


class StaticType:
    """The static type of a value. Anything uncertain is left open, so that a check never refuses what could work."""

    def __init__(self, kind: str | None, choices: Sequence[Any] | None = None) -> None:
        self.kind = kind  # None: any
        self.choices = choices  # None: any

    @property
    def fields(self) -> Mapping[str, "StaticType"]:
        return {}

    @property
    def is_closed(self) -> bool:
        """Whether it has no fields but those in `fields`."""
        return False

    @property
    def item(self) -> "StaticType":
        return ANYTHING

    def at(self, path: Iterable[str]) -> "StaticType | None":
        """The type that a path leads to, as far as it leads through objects. None, if a field is missing."""
        reached = self
        for step in path:
            if reached.kind != OBJECT:
                break
            if step not in reached.fields:
                return None if reached.is_closed else ANYTHING
            reached = reached.fields[step]
        return reached


@cache
def plain(kind: str | None) -> StaticType:
    return StaticType(kind)


ANYTHING = plain(None)


class Record(StaticType):
    def __init__(self, fields: Mapping[str, StaticType], is_closed: bool = True) -> None:
        super().__init__(OBJECT)
        self._fields, self._is_closed = fields, is_closed

    @property
    def fields(self) -> Mapping[str, StaticType]:
        return self._fields

    @property
    def is_closed(self) -> bool:
        return self._is_closed


class ListOf(StaticType):
    def __init__(self, item: StaticType) -> None:
        super().__init__(LIST)
        self._item = item

    @property
    def item(self) -> StaticType:
        return self._item


class _Declared(StaticType):
    """An object or a list. Its parts are read on demand, because a schema may refer to itself."""

    def __init__(self, kind: str, schema: Schema, forms: list[Schema]) -> None:
        super().__init__(kind)
        self._schema, self._forms = schema, forms

    @cached_property
    def fields(self) -> Mapping[str, StaticType]:
        declarations: dict[str, list[object]] = {}
        for form in self._forms:
            for name, node in form.get("properties", {}).items():
                declarations.setdefault(name, []).append(node)
        return {name: _type_of(self._schema, {"anyOf": nodes}) for name, nodes in declarations.items()}

    @cached_property
    def is_closed(self) -> bool:
        openings = ("additionalProperties", "unevaluatedProperties", "patternProperties", "if", "dependentSchemas")
        return all(
            (form.get("properties") or "additionalProperties" in form)
            and all(form.get(keyword, False) is False for keyword in openings)
            for form in self._forms
        )

    @cached_property
    def item(self) -> StaticType:
        items = [None if "prefixItems" in form else form.get("items") for form in self._forms]
        return _type_of(self._schema, {"anyOf": items})


def static_type_of(schema: Schema | None) -> StaticType:
    if schema and schema.get("properties") == {} and schema.keys() <= {"type", "properties", "title", "required"}:
        return Record({})  # how servers declare a tool that takes nothing
    return _type_of(schema, schema) if schema else ANYTHING


def _type_of(schema: Schema, node: object) -> StaticType:
    forms = _forms(schema, node)
    kinds = {kind for form in forms for kind in _kinds(form)}
    if len(kinds) != 1:
        return ANYTHING
    [kind] = kinds
    if kind in (OBJECT, LIST):
        return _Declared(kind, schema, forms)
    if all(map(_choices, forms)):
        return StaticType(kind, [choice for form in forms for choice in _choices(form)])
    return plain(kind)


def _forms(schema: Schema, node: object) -> list[Schema]:
    """Return the `anyOf` or `oneOf` alternatives of a declaration. Null is dropped, so a nullable X has the type X."""
    forms: list[Schema] = []
    pending = [resolved(schema, node)]
    for _ in range(_MOST_ALTERNATIVES):
        if not pending:
            return forms
        form = pending.pop(0)
        keyword = "anyOf" if "anyOf" in form else "oneOf"
        if isinstance(form.get(keyword), list):
            shared = {key: value for key, value in form.items() if key != keyword}
            pending += [resolved(schema, {"allOf": [branch, shared]}) for branch in form[keyword]]
        elif form.get("type") != "null":
            forms.append(form)
    return []


def _kinds(form: Schema) -> list[str | None]:
    if types := form.get("type"):
        return [
            _KIND_OF_TYPE.get(str(each)) for each in (types if isinstance(types, list) else [types]) if each != "null"
        ]
    return [kind_of(choice) for choice in _choices(form)] or [OBJECT if form.get("properties") else None]


def _choices(form: Schema) -> list[Any]:
    listed = [form["const"]] if "const" in form else form.get("enum")
    return [choice for choice in listed if choice is not None] if isinstance(listed, list) else []
