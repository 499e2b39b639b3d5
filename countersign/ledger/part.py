"""The base of an action and its parts. Each change reads and copies them all, for which `copy.deepcopy` is too slow."""

from typing import Any, Self

from pydantic import BaseModel, Field

_SCALARS = (str, int, type(None))


class Part(BaseModel):
    def __init_subclass__(cls) -> None:
        """Pydantic would deep-copy each default of `[]` or `{}`."""
        super().__init_subclass__()
        for name in cls.__annotations__:
            if (default := vars(cls).get(name)) in ([], {}):
                setattr(cls, name, Field(default_factory=type(default)))

    def __deepcopy__(self, memo: object = None) -> Self:
        copy = self.__copy__()
        vars(copy).update(_copied(vars(self)))
        return copy


def _copied(value: Any) -> Any:
    """What is neither a list, a dict nor a model never changes, and so is shared."""
    if isinstance(value, list):
        return [_copied(each) for each in value]
    if isinstance(value, dict):
        return {key: each if isinstance(each, _SCALARS) else _copied(each) for key, each in value.items()}
    return value.__deepcopy__({}) if hasattr(value, "__deepcopy__") else value
