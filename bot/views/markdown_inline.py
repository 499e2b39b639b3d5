"""The Markdown inside one paragraph or cell, as rich text elements.

CommonMark takes the stars of `3*5 + 2*4` and `김*늘, 박*윤` for emphasis, and finds none in `**50%**는`. So this reads
the line itself: marks are markup only in pairs around whole words, and whatever is in doubt is shown as written.
"""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from markdown_it.common.normalize_url import normalizeLink

from bot.views.blocks import Block, spans
from bot.views.web_addresses import address_at_start, is_linkable

_STYLES = {"*": ("italic",), "_": ("italic",), "**": ("bold",), "***": ("bold", "italic"), "~~": ("strike",)}
_CJK = "\u3040-\u30ff\u4e00-\u9fff가-힣"
_EMOJI = r":((?:[a-z][a-z0-9_+-]{0,99}|[+-]1|100|\d(?:st|nd|rd)_place_medal)(?:::skin-tone-[2-6])?):"
_TOKEN = re.compile(
    r"(?<!`)(?P<ticks>`+)(?!`)(?P<code>(?s:.+?))(?<!`)(?P=ticks)(?!`)"
    r"|!?\[(?P<label>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
    r"\((?P<target>(?i:https?://|mailto:|tel:)(?:[^\s()]|\([^\s()]*\))+)(?: +\"(?P<title>[^\"\n]*)\")?\)"
    r"|<(?P<bracketed>(?i:https?)://[^\s<>|]+)>"
    r"|(?P<address>(?i:https?)://)"
    r"|\\(?P<escaped>[*_~`]|\$(?=\d)|(?<=\d\\)\.(?= )|(?<![^\n]\\)[#>+-])"
    rf"|(?<![^\s*~(\"'.!{_CJK}])(?P<emoji>(?:{_EMOJI})+)(?![A-Za-z0-9:])"
    r"|(?P<marks>\*+|~~+|(?<![^\n])_(?=[^_\s]+ [^_\n]+_(?![^\n]))|_(?![^\n]))"
)
_ADDRESS_WORD = re.compile(r"[^\s<>\"`|]+")
_PATH_OR_PATTERN = re.compile(r"\\[^\W_]|\\\\|\b[A-Za-z]:\\|[\w.]\\\*\.")
_CONTEXT = 20  # characters on each side of a mark that decide what it is


@dataclass
class _Piece:
    kind: Literal["text", "code", "link", "emoji"]
    text: str
    styles: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Opener:
    piece: int  # its index among the pieces
    end: int  # where the text after it starts


def inline_elements(source: str, *styles: str) -> list[Block]:
    """Text, link and emoji elements. A link has no label of its own, so Slack shows where it leads."""
    source = re.sub(r"(?<![ \t])[ \t]*\n[ \t]*", "\n", source)
    pieces = [piece for piece in _Scanner(source).pieces() if piece.text]
    elements: list[Block] = []
    for (kind, own_styles), group in groupby(pieces, lambda piece: (piece.kind, piece.styles)):
        texts = [piece.text for piece in group]
        if kind == "link":
            elements += [{"type": "link", "url": text} for text in texts]
        elif kind == "emoji":
            elements += [{"type": "emoji", "name": text} for text in texts]
        else:
            names = {*styles, *own_styles, kind} - {"text"}
            elements += spans("".join(texts), **dict.fromkeys(sorted(names), True))
    return elements


def words_of(element: Block) -> str:
    """The words of a rich text element or a table, without formatting."""
    if "rows" in element:
        return " ".join(words_of(cell) for row in element["rows"] for cell in row)
    if "elements" in element:
        return (" " if element["type"] == "rich_text_list" else "").join(map(words_of, element["elements"]))
    return f":{element['name']}:" if element["type"] == "emoji" else str(element.get("text") or element["url"])


class _Scanner:
    def __init__(self, source: str) -> None:
        self._source = source
        self._keeps_backslashes = bool(_PATH_OR_PATTERN.search(source))
        self._pieces: list[_Piece] = []
        self._open: dict[str, _Opener] = {}  # the latest of each kind, so an earlier one stays as written

    def pieces(self) -> list[_Piece]:
        position = 0
        while token := _TOKEN.search(self._source, position):
            self._add_text(self._source[position : token.start()])
            position = self._read(token)
        self._add_text(self._source[position:])
        return self._pieces

    def _add_text(self, text: str) -> None:
        self._pieces.append(_Piece("text", text))

    def _read(self, token: re.Match[str]) -> int:
        """Add a token's pieces, and return the position at which to continue scanning."""
        if token["address"]:
            return self._read_address(token.start())
        if token["escaped"] and self._keeps_backslashes:
            self._add_text("\\")
            return token.start() + 1
        if code := token["code"]:
            is_padded = code[0] == code[-1] == " " and code.strip()
            self._pieces.append(_Piece("code", code[1:-1] if is_padded else code))
        elif target := token["target"] or token["bracketed"]:
            self._pieces += _link(token["label"] or "", target, token["title"])
        elif token["emoji"]:
            self._pieces += [_Piece("emoji", name) for name in re.findall(_EMOJI, token["emoji"])]
        elif token["marks"]:
            self._read_marks(token["marks"], token.start())
        else:
            self._add_text(token["escaped"])
        return token.end()

    def _read_address(self, start: int) -> int:
        word = found[0] if (found := _ADDRESS_WORD.match(self._source, start)) else ""
        for run in re.finditer(r"\*+|~~|_\Z", word):
            if run[0] in self._open or (run[0] == "***" and "**" in self._open):
                word = word[: run.start()]
                break
        address = address_at_start(word, self._source[start + len(word) :][:_CONTEXT])
        self._pieces.append(_Piece("link" if is_linkable(address) else "text", address))
        return start + len(address)

    def _read_marks(self, marks: str, start: int) -> None:
        end = start + len(marks)
        before, after = self._source[max(start - _CONTEXT, 0) : start], self._source[end : end + _CONTEXT]
        left = marks
        if marks == "***" and marks not in self._open:  # the end of `**a *b***`, or of `**김하***`
            for part in ("*", "**"):
                if _can_close(part, before, after) and self._close(part, start):
                    left = left.removesuffix(part)
            if left == "*":
                self._pieces.append(_Piece("text", left, frozenset(_STYLES["**"])))
                return
        elif marks in _STYLES and _can_close(marks, before, after) and self._close(marks, start):
            return
        if left == marks and marks in _STYLES and _can_open(marks, before, after):
            self._open[marks] = _Opener(len(self._pieces), end)
        self._add_text(left)

    def _close(self, marks: str, start: int) -> bool:
        """Close an emphasis: if these marks pair with an open one, style the text between them and return True."""
        opener = self._open.pop(marks, None)
        if not opener or not _is_pair(marks, self._source[opener.end : start], self._source[start + len(marks) :][:1]):
            return False
        self._pieces[opener.piece].text = ""
        for piece in self._pieces[opener.piece :]:
            piece.styles = piece.styles.union(_STYLES[marks])
        self._open = {key: each for key, each in self._open.items() if each.piece < opener.piece}
        return True


def _link(label: str, target: str, title: str | None) -> list[_Piece]:
    """`label (target)`. Nothing in the label is a link, and a host outside ASCII is shown in Punycode."""
    shown = target if is_linkable(target) or not is_linkable(normalizeLink(target)) else normalizeLink(target)
    destination = [
        _Piece("link" if is_linkable(shown) else "text", shown),
        _Piece("text", f" {title}" if title else ""),
    ]
    if label in ("", target):
        return destination
    if target in (f"mailto:{label}", f"tel:{label}"):
        return [_Piece("text", label), *destination[1:]]
    words = [_Piece("text", each.text) if each.kind == "link" else each for each in _Scanner(label).pieces()]
    return [*words, _Piece("text", " ("), *destination, _Piece("text", ")")]


def _can_open(marks: str, before: str, after: str) -> bool:
    """Whether marks stand at the start of a word, and not inside a figure, a name or a path."""
    if not after[:1].strip():
        return False
    if marks in ("*", "***") and re.match(r"[-./\\@,;)\]=+?]|\d[\d-]{2,}(?![\d,.%])|\d{4}", after):
        return False  # *.txt, count(*), ***1234
    if after[0] in "-./@" and before.endswith(tuple("-./@")):
        return False  # ***-**-6789
    if re.search(rf"[{_CJK}]\Z", before):
        # Bold may follow a Korean word with no space, but so may the stars of 김**님.
        starts_a_phrase = re.search(r"[은는이가을를에서의와과로도고\u3040-\u30ff\u4e00-\u9fff]\Z", before)
        follows_a_word = re.search(rf"(?:[{_CJK}]|\*\*)[{_CJK}]\Z", before)
        return marks == "**" and bool(follows_a_word and (starts_a_phrase or after[0] in "\"'“\u2018[「`"))
    return not re.search(r"(?:[\w)\]%\\]|[A-Za-z0-9][-./@=^+])\Z", before)


def _can_close(marks: str, before: str, after: str) -> bool:
    """Whether marks stand at the end of a word, which a Korean particle may follow."""
    if not before[-1:].strip() or re.match(r"@\w|-\d", after):
        return False
    if re.search(r"\s[가-힣]\Z", before) and re.match(
        r" ?(?:님|씨|고객)|(?![은는이가을를에의와과로도만])[가-힣]\b", after
    ):
        return False  # a surname, with the rest of the name starred out
    if marks == "*" and (before[-1] in "/\\(_-=" or re.match(r"\.\w|[(/\\]", after)):
        return False
    return not re.match(rf"[^\W{_CJK}]", after) or (marks == "**" and before[-1] == ":")


def _is_pair(marks: str, between: str, after: str) -> bool:
    if not between.strip("-./\\:*_, ") or between[0] == between[-1] == "/":
        return False  # **/**/2026, **/build/**
    if marks == "*" and re.search(r"\A[\d.]+\Z| [-+/=] ", between):
        return False  # 5 *3* 2, 2 *x + y* 3
    if marks in ("*", "_"):
        return "\n" not in between and not (after.isalnum() and " " in between)  # *필수 항목: 김*늘
    return True
