"""What all audit events share: who acted, and how their fields divide into `detail` and `content`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Protocol, Self, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict

from countersign.ledger.action import State

SYSTEM = "system"  # the actor of whatever no person did

_T = TypeVar("_T")
_ERASABLE = object()
# Marks a field that holds arguments or people's words. It is stored in `content`, and is None after a purge.
Erasable = Annotated[_T | None, _ERASABLE]


class Event(BaseModel):
    """Something that happened. A subclass names its `kind` and declares its fields.

    Each field is stored under its own name, unless it has its default value. Stored events are sealed and never
    migrated, so a kind or a field is never renamed, and a field that is added later needs a default.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ClassVar[str]
    actor: str = SYSTEM
    role: str = ""  # in which the actor acted
    on_behalf_of: str = ""  # the absent person whom the actor stood in for

    def detail(self) -> dict[str, Any]:
        """Return the fields that are kept for ever. One that was given as None is kept as a null."""
        return {
            name: value
            for name, default in _stored_fields(type(self), erasable=False).items()
            if (value := getattr(self, name)) != default or (value is None and name in self.model_fields_set)
        }

    def content(self) -> dict[str, Any] | None:
        """Return the fields that a purge erases, or None if there are none."""
        names = _stored_fields(type(self), erasable=True)
        return {name: value for name in names if (value := getattr(self, name)) is not None} or None

    @classmethod
    def from_stored(cls, actor: str, role: str, detail: Mapping[str, Any], content: Mapping[str, Any]) -> Self:
        """Build the event from its columns. Raises `ValidationError` if they do not fit this kind."""
        return cls.model_validate({**content, **detail, "actor": actor, "role": role})


@cache
def _stored_fields(kind: type[Event], erasable: bool) -> dict[str, object]:
    """Return the default of each field that goes in `content`, or of each that goes in `detail`."""
    fields = kind.model_fields
    names = [*(name for name in fields if name not in Event.model_fields), "on_behalf_of"]
    return {name: fields[name].default for name in names if (_ERASABLE in fields[name].metadata) == erasable}


class Attribution(TypedDict):
    """The fields of an event that say who acted."""

    actor: str
    role: str
    on_behalf_of: str


class Markup(Protocol):
    """How the place that shows a history, such as Slack, writes people and text."""

    def actor(self, event: Event) -> str: ...

    def person(self, user: str) -> str: ...

    def people(self, users: Sequence[str]) -> str: ...

    def text(self, text: str) -> str: ...


class ActionEvent(Event):
    """An event about one action."""

    @abstractmethod
    def describe(self, markup: Markup) -> str | None:
        """Return the event's line in the request's history, or None to leave it out on purpose."""


class AuditOnly(ActionEvent):
    """An event that the audit trail and the bundle show, but that a request's history in Slack leaves out."""

    def describe(self, markup: Markup) -> None:
        return None


class StateChange(ActionEvent):
    """The action moved to the state that `kind` names. Record it with `Change.move`, which fills in `text`."""

    kind: ClassVar[State]
    text: Erasable[str] = None
