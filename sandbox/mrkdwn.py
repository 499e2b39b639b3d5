"""Slack's text format: how typing is encoded, and how mrkdwn is read back as `rich_text` elements."""

import html
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

Json = dict[str, Any]

_URL = r"https?://[^\s<>|]*[^\s<>|.,;:!?)'\"*_~`]"
_TYPED = re.compile(
    rf"(?P<url>{_URL})"
    r"|(?<![\w.+-])(?P<email>[\w.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)"
    r"|(?<![\w-])(?P<phone>\+\d{1,3}[ -]?\d{1,4}[ -]?\d{3,4}[ -]?\d{4}|\d{2,3}-\d{3,4}-\d{4})(?![\w-])"
    r"|[&<>]",
    re.ASCII,
)
_INLINE = re.compile(
    r"<(?P<token>[^<>\n]+)>"
    r"|`(?P<code>[^`\n]+)`"
    # A mark touching a letter does nothing, so *굵게*는 stays as typed, as it does in Slack.
    r"|(?<!\w)(?P<mark>[*_~])(?!\s)(?P<marked>(?:<[^<>\n]+>|[^\n<]){1,1000}?)(?<!\s)(?P=mark)(?!\w)"
    rf"|(?P<url>{_URL})"
    r"|(?<!\w)(?P<name>@(?:here|channel|everyone)\b)"
)
_STYLES = {"*": "bold", "_": "italic", "~": "strike"}


def encode(typed: str) -> str:
    """What a bot receives when a person types this."""

    def replace(match: re.Match[str]) -> str:
        text = html.escape(match[0], quote=False)
        if match["url"]:
            return f"<{text}>"
        if match["email"]:
            return f"<mailto:{text}|{text}>"
        if match["phone"]:
            return f"<tel:{re.sub('[ -]', '', text)}|{text}>"
        return text

    return _TYPED.sub(replace, typed)


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def parse(text: str, link_names: bool = False, link_urls: bool = True) -> list[Json]:
    """Sections, quotes and code blocks. The flags say whether a bare @here or URL comes alive."""

    def inline(source: str, style: Json) -> Iterator[Json]:
        position = 0
        for match in _INLINE.finditer(source):
            yield from _text(source[position : match.start()], style)
            position = match.end()
            if match["token"]:
                yield _token(match["token"]) | {"style": style}
            elif match["code"]:
                yield from _code(match["code"], style | {"code": True})
            elif match["mark"]:
                yield from inline(match["marked"], style | {_STYLES[match["mark"]]: True})
            elif match["url"] and link_urls:
                yield {"type": "link", "url": unescape(match[0]), "style": style}
            elif match["name"] and link_names:
                yield {"type": "broadcast", "range": match[0][1:], "style": style}
            else:
                yield from _text(match[0], style)
        yield from _text(source[position:], style)

    parts: list[Json] = []
    for index, piece in enumerate(re.split(r"```(.+?)```", text, flags=re.DOTALL)):
        piece = piece.strip("\n")
        if index % 2:
            parts.append({"type": "rich_text_preformatted", "elements": list(_code(piece, {}))})
        elif piece:
            for quoted, lines in groupby(piece.split("\n"), lambda line: line.startswith((">", "&gt;"))):
                source = "\n".join(re.sub(r"^(>|&gt;) ?", "", line) for line in lines)
                kind = "rich_text_quote" if quoted else "rich_text_section"
                parts.append({"type": kind, "elements": list(inline(source, {}))})
    return parts


def _text(source: str, style: Json) -> Iterator[Json]:
    if source:
        yield {"type": "text", "text": unescape(source), "style": style}


def _code(source: str, style: Json) -> Iterator[Json]:
    """The elements of a code span. Backticks turn formatting off, but tokens stay live inside them."""
    for index, piece in enumerate(re.split(r"<([^<>\n]+)>", source)):
        yield from [_token(piece) | {"style": style}] if index % 2 else _text(piece, style)


def _token(token: str) -> Json:
    target, _, label = unescape(token).partition("|")
    if target.startswith("@"):
        return {"type": "user", "user_id": target[1:]}
    if target.startswith("#"):
        return {"type": "channel", "channel_id": target[1:]}
    if target.startswith("!subteam^"):
        return {"type": "usergroup", "usergroup_id": target.removeprefix("!subteam^")}
    if target in ("!here", "!channel", "!everyone"):
        return {"type": "broadcast", "range": target[1:]}
    if date := re.match(r"!date\^(\d+)\^([^^]+)", target):
        return {"type": "date", "timestamp": int(date[1]), "format": date[2], "fallback": label}
    if re.match(r"[a-zA-Z][\w+.-]*:", target):
        return {"type": "link", "url": target, "text": label}
    return {"type": "text", "text": f"<{unescape(token)}>"}
