"""Mistakes in the configuration, told the way a compiler tells them: all at once, each with its line."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))


class ConfigError(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append that names the nearest known word, or nothing if none is near."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower()[:100], spellings, n=1)
    return f" Did you mean `{spellings[nearest[0]]}`?" if nearest else ""


class UsageError(Exception):
    """A command cannot go on. The message gives the cause and the fix."""
