"""A YAML file as plain data that remembers its lines.

Every scalar is read as text and the schema decides what it means, so `NO` can be Norway and `007` keeps its zeros.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from countersign.settings.errors import ConfigError, Problem, os_reason
from countersign.text.i18n import Message, joined, message

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 40

KeyPath = Sequence[str | int]

# Patterns of common YAML mistakes, each with advice on how to fix it.
_TRAPS = [
    (r"\t", message("YAML does not take tabs here. Use spaces.")),
    (r"^```", message("This is a Markdown code fence. Remove it, and the one at the end.")),
    (r"(?:[\[,:]|-\s)\s*@", message('A value that starts with @ needs quotes, as in "@group".')),
    (r"[\[,]\s*#\w|\{.*:\s+#\w", message('A # starts a comment, so a channel needs quotes, as in "#channel".')),
    (r"[\[{][^\"']*\$\{", message('Between brackets or braces, a variable needs quotes, as in "${{NAME}}".')),
    (
        r"^[\s-]*\w+:\s+[^\s\"'\[{#][^#]*:\s",
        message("A value that holds a colon and a space needs quotes around all of it."),
    ),
    (
        r"""^[\s-]*\w+:\s+("[^"]*"|'[^']*'|\{\w+[^ }]*\})\s*[^\s#]""",
        message("This value needs quotes around all of it."),
    ),
    (r'"[^"]*\\[^"\\nt]', message("Between double quotes a backslash is an escape. Use single quotes.")),
]


class Unquoted(str):
    """Text written without quotes: where the schema takes anything, it may be a number or a truth value."""


@dataclass(frozen=True)
class _Node:
    value: Any
    line: int
    children: dict[str | int, "_Node"] = field(default_factory=dict)
    size: int = 1  # size and depth are as if every alias were written out
    depth: int = 0


class Document:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.problems: list[Problem] = []  # those that did not stop the reading
        self._lines = self.text.split("\n")
        self._anchors: dict[str, _Node] = {}
        self._root = self._parse()
        self.data: dict[str, Any] = self._root.value

    @classmethod
    def read(cls, path: Path | str) -> "Document":
        try:
            if Path(path).stat().st_size > 2 * MAX_BYTES:  # the exact limit applies once line ends are alike
                raise ConfigError([Problem(str(path), None, message("The file is over the limit of 1 MB."))])
            return cls(Path(path).read_text(encoding="utf-8-sig"), str(path))
        except OSError as error:
            reason = os_reason(error)
            raise ConfigError([Problem(str(path), None, message("Cannot be read: {reason}.", reason=reason))]) from None
        except UnicodeError:
            raise ConfigError(
                [Problem(str(path), None, message("This is not UTF-8 text. Save it as UTF-8."))]
            ) from None

    def problem_at(self, path: KeyPath, diagnosis: str | Message) -> Problem:
        return Problem(self.file, self._line_of(path), diagnosis)

    def text_at(self, path: KeyPath) -> str:
        return self._lines[self._line_of(path) - 1]

    def _line_of(self, path: KeyPath) -> int:
        """The line of a path, or of as much of it as the file has."""
        node = self._root
        for step in path:
            if step not in node.children:
                break
            node = node.children[step]
        return node.line

    def _stop(self, line: int | None, diagnosis: str | Message) -> ConfigError:
        return ConfigError([*self.problems, Problem(self.file, line, diagnosis)])

    def _parse(self) -> _Node:
        if len(self.text.encode()) > MAX_BYTES:
            raise self._stop(None, message("The file is over the limit of 1 MB."))
        stream = YAML(typ="safe", pure=True).parse(self.text)
        try:
            roots = [
                self._node(next(stream), stream, 0) for event in stream if isinstance(event, events.DocumentStartEvent)
            ]
        except MarkedYAMLError as error:
            raise self._not_yaml(error) from None
        except ReaderError as error:
            line = self.text.count("\n", 0, error.position) + 1
            raise self._stop(
                line, message("This line has a control character. Remove it, and save as UTF-8.")
            ) from None
        except (AssertionError, OverflowError, ValueError):  # how ruamel.yaml refuses these two
            raise self._stop(None, message("Not YAML: a %YAML version or a \\U escape is out of range.")) from None
        roots = [root for root in roots if root.value is not None]
        if not roots:
            raise self._stop(1, message("The file is empty."))
        if len(roots) > 1:
            raise self._stop(roots[1].line, message("A second YAML document starts here. Remove the `---` above it."))
        if not isinstance(roots[0].value, dict):
            raise self._stop(roots[0].line, message("The file must be made of `key: value` lines."))
        return roots[0]

    def _not_yaml(self, error: MarkedYAMLError) -> ConfigError:
        # The parser's own text quotes the line, which may hold a secret.
        lines = [min(mark.line + 1, len(self._lines)) for mark in (error.problem_mark, error.context_mark) if mark]
        for line, text in enumerate(self._lines[: lines[0]], start=1):  # the parser trips only on a later line
            if re.match(r"[ -]*(\w+:)?[\u00a0\u3000]", text):
                return self._stop(line, message("This line has a no-break or full-width space. Use plain spaces."))
        for line in lines:
            for pattern, advice in _TRAPS:
                if re.search(pattern, self._lines[line - 1][:500]):
                    return self._stop(line, advice)
        if (start := lines[-1]) != lines[0]:
            fault = message("Not YAML: {problem} (in what starts on line {start}).", problem=error.problem, start=start)
        else:
            fault = message("Not YAML: {problem}.", problem=error.problem)
        return self._stop(lines[0], joined([fault, message("Check indentation, quotes and brackets.")]))

    def _node(self, event: Any, stream: Iterator[Any], level: int) -> _Node:
        line = min(event.start_mark.line + 1, len(self._lines))
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._stop(
                    line, message('A * refers to an &anchor above, and there is none. Quote a glob: "*_order".')
                )
            return replace(self._anchors[event.anchor], line=line)
        if event.tag is not None:  # YAML would drop the ! from `! approved`, and so turn its meaning round
            raise self._stop(line, message("A value that starts with ! needs quotes. In a condition, write `not`."))
        if level > MAX_DEPTH:
            raise self._stop(
                line, message("This is nested deeper than the limit of {max_depth} levels.", max_depth=MAX_DEPTH)
            )
        if isinstance(event, events.ScalarEvent):
            node = _Node(_scalar(event), line, size=len(event.value.encode(errors="replace")) + 1)
        else:
            members = []
            while not isinstance(member := next(stream), events.CollectionEndEvent):
                members.append(self._node(member, stream, level + 1))
            node = self._collection(members, line, is_mapping=isinstance(event, events.MappingStartEvent))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, members: list[_Node], line: int, *, is_mapping: bool) -> _Node:
        size = 1 + sum(member.size for member in members)
        depth = 1 + max((member.depth for member in members), default=0)
        if size > MAX_BYTES:
            raise self._stop(line, message("With its aliases written out, the file is over the limit of 1 MB."))
        if depth > MAX_DEPTH:
            raise self._stop(
                line, message("This is nested deeper than the limit of {max_depth} levels.", max_depth=MAX_DEPTH)
            )
        if not is_mapping:
            return _Node([member.value for member in members], line, dict(enumerate(members)), size, depth)
        children = self._entries(members)
        return _Node({key: child.value for key, child in children.items()}, line, children, size, depth)

    def _entries(self, members: list[_Node]) -> dict[str | int, _Node]:
        merged: dict[str | int, _Node] = {}
        own: dict[str | int, _Node] = {}
        for key, value in zip(members[::2], members[1::2], strict=True):
            if fault := _fault_of_entry(key.value, value.value, own):
                self.problems.append(Problem(self.file, key.line, fault))
            elif key.value == "<<":
                for source in value.children.values() if isinstance(value.value, list) else [value]:
                    if not isinstance(source.value, dict):
                        raise self._stop(key.line, message("`<<` merges mappings, as in `<<: *anchor`."))
                    merged = source.children | merged
            else:
                own[str(key.value)] = _Node(value.value, key.line, value.children)
        return merged | own


def _scalar(event: Any) -> str | None:
    if event.style:
        return str(event.value)
    return None if event.value.lower() in ("", "~", "null") else Unquoted(event.value)


def _fault_of_entry(key: object, value: object, earlier: dict[str | int, _Node]) -> Message | None:
    if not isinstance(key, str):
        return message("A key must be plain text. A value that starts with {{ or [ needs quotes.")
    if key in earlier:
        return message(
            "`{key}` is given twice; the first is on line {line}. Keep one.", key=key, line=earlier[key].line
        )
    if value is None and key.isdigit():
        return message("Between braces a comma starts the next key. Write numbers without commas: 50000.")
    if value is None and re.search(r"[:=\s]", key):
        return message("Between braces, write each entry as `key: value`, and quote a value that holds a comma.")
    return None
