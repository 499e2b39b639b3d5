"""A model's Markdown as Slack messages. Rich text carries it, where words cannot turn into mentions."""

import json
import re
import unicodedata
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from bot.views.blocks import Block, is_web_address, rich, rich_text, spans
from bot.views.mrkdwn import shorten, without_mentions
from countersign.text.invisible_characters import reveal_invisible

MESSAGE_SIZE = 10_000  # characters of JSON; Slack is reported to refuse about 13,200
_MAX_NESTING = 40
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_CJK = re.compile("[\u3040-\u30ff\u4e00-\u9fff가-힣]")
_BARE_ADDRESS = re.compile(r"(https?://[\w\-.~:/?#@!$&*+,;=%]*[\w/=#])", re.ASCII)


def answer_messages(markdown: str) -> list[tuple[str, list[Block]]]:
    """Each message's notification text and blocks. Post them with both of Slack's unfurl flags off."""
    tokens = _PARSER.parse(markdown)
    nodes = [] if _loses_text(tokens, markdown) else SyntaxTreeNode(tokens).children
    parts = [part for node in nodes for part in _parts(node)]
    if not any(_words(part) for part in parts):
        parts = [rich("section", spans(markdown.strip()))]
    return [(_notification(message), [rich_text(*message)]) for message in _packed(parts)]


def _loses_text(tokens: list[Token], markdown: str) -> bool:
    """The parser drops what lies past its nesting limit, and the cells of a row that is longer than the heading."""
    lines = re.split(r"\r\n?|\n", markdown)
    for token in tokens:
        if any(each.level >= _MAX_NESTING - 1 for each in [token, *(token.children or [])]):
            return True
        if token.type == "table_open" and token.map:
            cells = [len(re.split(r"(?<!\\)\|", line.strip("> \t").strip("|"))) for line in lines[slice(*token.map)]]
            if max(cells) > cells[1]:
                return True
    return False


def _emphasis_beside_cjk(state: StateInline, silent: bool) -> bool:
    """CommonMark leaves `**50%**는` unformatted, since it expects a space after the word. Korean has none there."""
    start, known = state.pos, len(state.delimiters)
    if state.src[start] not in "*~" or not (emphasis.tokenize(state, silent) or strikethrough.tokenize(state, silent)):
        return False
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    for delimiter in state.delimiters[known:]:
        delimiter.close |= bool(before.strip() and _CJK.match(after))
        delimiter.open |= bool(after.strip() and _CJK.match(before))
    return True


# Without `reference`, a link definition stays in the text instead of vanishing.
_PARSER = MarkdownIt("js-default", {"maxNesting": _MAX_NESTING}).disable("reference")
_PARSER.inline.ruler.before("strikethrough", "emphasis_beside_cjk", _emphasis_beside_cjk)


def _parts(node: SyntaxTreeNode, indent: int = 0) -> Iterator[Block]:
    match node.type:
        case "paragraph":
            yield rich("section", _inline(node))
        case "heading":
            yield rich("section", _inline(node, bold=True))
        case "fence" | "code_block":
            yield rich("preformatted", spans(node.content.removesuffix("\n")))
        case "table":
            yield rich("preformatted", spans(_table(node)))
        case "hr":
            yield rich("section", spans("———"))
        case "blockquote":
            for part in (part for child in node.children for part in _parts(child, indent)):
                yield rich("quote", part["elements"]) if part["type"] == "rich_text_section" else part
        case "bullet_list" | "ordered_list":
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                inner = [part for child in item.children for part in _parts(child, indent + 1) if part["elements"]]
                leads = bool(inner) and inner[0]["type"] == "rich_text_section"
                entry = rich("list", [inner.pop(0) if leads else rich("section", spans(" "))])
                entry |= {"style": node.type.removesuffix("_list"), "indent": min(indent, 6)}
                yield entry | ({"offset": max(number - 1, 0)} if node.type == "ordered_list" else {})
                yield from inner


def _inline(node: SyntaxTreeNode, **style: bool) -> list[Block]:
    match node.type:
        case "text":
            return [span for part in _BARE_ADDRESS.split(node.content) for span in _linked(part, **style)]
        case "code_inline":
            return spans(node.content, **style, code=True)
        case "softbreak" | "hardbreak":
            return spans("\n")
    if node.type in _STYLES:
        style = style | {_STYLES[node.type]: True}
    inner = [span for child in node.children for span in _inline(child, **style)]
    if node.type not in ("link", "image"):
        return inner
    target = str(node.attrs.get("href", node.attrs.get("src", "")))
    label = "".join(map(_words, inner))
    title = spans(f" {node.attrs['title']}", **style) if "title" in node.attrs else []
    if label in ("", target, target.removeprefix("mailto:")):
        return _linked(label or target, **style) + title
    return [*spans(f"{label} (", **style), *_linked(target, **style), *title, *spans(")", **style)]


def _linked(text: str, **style: bool) -> list[Block]:
    """A link has no label of its own, so Slack shows where it leads."""
    return [{"type": "link", "url": text}] if is_web_address(text) else spans(text, **style)


def _table(table: SyntaxTreeNode) -> str:
    rows = [
        ["".join(map(_words, _inline(cell))) for cell in row.children]
        for group in table.children
        for row in group.children
    ]
    widths = [min(max(map(_width, column)), 40) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _words(element: Block) -> str:
    if "elements" not in element:
        return str(element.get("text") or element["url"])
    return (" " if element["type"] == "rich_text_list" else "").join(map(_words, element["elements"]))


def _notification(parts: list[Block]) -> str:
    return without_mentions(shorten(reveal_invisible(" ".join(" ".join(map(_words, parts)).split())), 300)) or "…"


def _size(element: Block) -> int:
    return len(json.dumps(element, ensure_ascii=False)) + 2


def _packed(parts: list[Block]) -> list[list[Block]]:
    messages: list[list[Block]] = []
    room = 0
    for part in (piece for whole in parts for piece in _fitting(whole)):
        if _size(part) > room:
            messages.append([])
            room = MESSAGE_SIZE
        room -= _size(part)
        _append(messages[-1], part)
    return messages


def _fitting(part: Block) -> Iterator[Block]:
    """The part, cut between its spans where it would not fit one message."""
    if part["type"] == "rich_text_list":
        first, *rest = _fitting(part["elements"][0])
        yield part | {"elements": [first]}
        yield from rest
        return
    kept: list[Block] = []
    size = 0
    for span in part["elements"]:
        if size + _size(span) > MESSAGE_SIZE - 200:
            yield part | {"elements": kept}
            kept, size = [], 0
        kept.append(span)
        size += _size(span)
    if kept:
        yield part | {"elements": kept}


def _append(message: list[Block], part: Block) -> None:
    """Slack puts no space between parts, so paragraphs share a section, and the items of a list share a list."""
    last = message[-1] if message else {}
    same = all(last.get(key) == part.get(key) for key in ("type", "style", "indent"))
    if same and part["type"] in ("rich_text_section", "rich_text_quote"):
        last["elements"] += spans("\n\n") + part["elements"]
    elif (
        same and "style" in part and ("offset" not in part or part["offset"] == last["offset"] + len(last["elements"]))
    ):
        last["elements"] += part["elements"]
    else:
        message.append(part)
