"""Configuration errors, reported as a compiler would: all at once, each with its line."""

import errno
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from countersign.text.i18n import Message, message, verbatim


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    message: str | Message

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"

    @property
    def place(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))


class ConfigError(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def suggestion(word: str, known: Iterable[str]) -> Message:
    """Return a sentence that names the nearest known word. It is empty if none is near."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower()[:100], spellings, n=1)
    return message("Did you mean `{name}`?", name=spellings[nearest[0]]) if nearest else verbatim("")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return `suggestion` in English, to append to a command's error. It starts with a space, or is empty."""
    return f" {sentence}" if (sentence := suggestion(word, known)) else ""


def os_reason(error: OSError) -> str | Message:
    """Return why a file or a program could not be opened. Only the two usual reasons are translated."""
    match error.errno:
        case errno.ENOENT:
            return message("No such file or directory")
        case errno.EACCES:
            return message("Permission denied")
    return str(error.strerror)


class UsageError(Exception):
    """A command cannot go on. The message gives the cause and the fix."""
