"""Every tool that can be called: the servers' own, and those that their caller runs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from countersign.policy.model.field_types import is_glob
from countersign.policy.tool_spec import ToolSpec

LONGEST_NAME = 128


class Catalog(Mapping[str, ToolSpec]):
    """By name. A name that only a glob of `caller_tools` matches can be looked up, but is not listed."""

    def __init__(self, specs: Mapping[str, ToolSpec], left_out: frozenset[str] = frozenset()) -> None:
        self._named = {name: spec for name, spec in specs.items() if not is_glob(name)}
        self._globs = [spec for name, spec in specs.items() if is_glob(name)]
        self._left_out = left_out

    def __getitem__(self, name: str) -> ToolSpec:
        if name in self._named:
            return self._named[name]
        if name not in self._left_out and 0 < len(name) <= LONGEST_NAME and name.isprintable():
            for spec in self._globs:
                if fnmatchcase(name, spec.name):
                    return replace(spec, name=name)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    def __len__(self) -> int:
        return len(self._named)
