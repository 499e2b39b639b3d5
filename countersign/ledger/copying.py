"""Copies an action, so that a transition can change the copy and leave the original as it was."""

from copy import copy, deepcopy
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)

_IMMUTABLE = frozenset({str, int, float, bool, datetime, type(None)})


def copy_of(model: Model) -> Model:
    """Return a deep copy that shares frozen models, such as a review's gate, with the original.

    `deepcopy` would copy those too, and each date, which is most of its work on an action that waits for people.
    """
    clone = copy(model)
    vars(clone).update({name: _copied(value) for name, value in vars(model).items() if type(value) not in _IMMUTABLE})
    return clone


def _copied(value: Any) -> Any:
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if kind is list:
        return [_copied(each) for each in value]
    if kind is dict:
        return {key: _copied(each) for key, each in value.items()}
    if isinstance(value, BaseModel):
        return value if value.model_config.get("frozen") else copy_of(value)
    return deepcopy(value)
