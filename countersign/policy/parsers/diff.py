"""The `diff` fact: how one text differs from another, line by line."""

import re
from collections.abc import Iterator, Mapping
from difflib import Match, SequenceMatcher
from typing import Any

from countersign.policy.expressions import CannotEvaluate
from countersign.text.i18n import Message, message

MOST_BYTES = 100_000  # of each side. A tool's text is cut there, and the diff of a cut text would be false.
_CONTEXT_LINES = 3
_MOST_COMPARISONS = 1_000_000
_NO_SUCH_FILE = re.compile(r"\bENOENT\b|\[Errno 2\]|no such file", re.IGNORECASE)


class NoSuchFile(CannotEvaluate):
    """A lookup failed because its file does not exist. Only a diff treats that as empty text."""


def failure_of_lookup(
    reason: str | Message, arguments: Mapping[str, Any], cause: Message | None = None
) -> CannotEvaluate:
    """Return the exception for a failed lookup: `NoSuchFile` if the error says so, or else `CannotEvaluate`.

    An error may quote the path, so words such as "no such file" do not count if the arguments contain them too.
    """
    is_missing = _NO_SUCH_FILE.search(str(reason)) and not _NO_SUCH_FILE.search(str(arguments))
    return NoSuchFile(reason, cause) if is_missing else CannotEvaluate(reason, cause)


def text_of_answer(answer: Any) -> Any:
    """Unwrap the text of a tool's answer from `content` or `result`. The placeholder "(no output)" becomes ""."""
    match answer:
        case {"content": str(text), **others} | {"result": str(text), **others} if not others:
            return text
    return "" if answer == "(no output)" else answer


def read_diff(old: str | None, new: str, keeps_unchanged_lines: bool = False) -> dict[str, Any]:
    """Compare two texts. `old` is None for a file that does not exist yet.

    Keep the unchanged lines where the caller chose `old`, or it could hide any line by repeating it there.
    """
    if any(len(side.encode(errors="replace")) > MOST_BYTES for side in (old or "", new)):
        raise CannotEvaluate(message("a text of over {size} kB is not compared", size=MOST_BYTES // 1000))
    if old and new and not old.endswith("\n") and not new.endswith("\n"):
        before, after = _lines(old + "\n"), _lines(new + "\n")  # as with two fragments: not worth a remark
    else:
        before, after = _lines(old or ""), _lines(new)
    lines = list(_unified(before, after, context=len(after) if keeps_unchanged_lines else _CONTEXT_LINES))
    if keeps_unchanged_lines and not lines:
        lines = list(_marked(" ", after))
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    return {"added": added, "removed": removed, "is_new": old is None, "text": "\n".join(lines)}


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)  # `splitlines` also breaks at characters that a reader cannot see


def _unified(before: list[str], after: list[str], context: int) -> Iterator[str]:
    for hunk in _Matcher(before, after).get_grouped_opcodes(context):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@"
        for change, old_from, old_to, new_from, new_to in hunk:
            yield from _marked(" " if change == "equal" else "-", before[old_from:old_to])
            yield from _marked("+", [] if change == "equal" else after[new_from:new_to])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"


class _Matcher(SequenceMatcher[str]):
    """A `SequenceMatcher` with a limit on comparisons. Past the limit, the diff is longer but still correct."""

    b2j: dict[str, list[int]]

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._budget = before, _MOST_COMPARISONS

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if self._budget > 0:
            self._budget -= sum(1 + len(self.b2j.get(line, ())) for line in self._before[alo:ahi])
        return super().find_longest_match(alo, ahi, blo, bhi) if self._budget > 0 else Match(alo, blo, 0)
