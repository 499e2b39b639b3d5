"""What one person sees of some blocks: a tree of nodes, which the page draws and `plain` flattens.

A node has a `kind`, and either `text` or `children`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from rich.emoji import Emoji

from sandbox import mrkdwn
from sandbox.directory import HOME_ZONE, Directory
from sandbox.mrkdwn import Json

_EMOJI = {
    "+1": "👍", "alarm_clock": "⏰", "arrow_double_up": "⏫", "arrow_up": "⬆️", "bell": "🔔", "eyes": "👀",
    "gear": "⚙️", "grey_question": "❔", "heavy_check_mark": "✔️", "hourglass": "⌛", "hourglass_flowing_sand": "⏳",
    "information_source": "ℹ️", "leftwards_arrow_with_hook": "↩️", "lock": "🔒", "memo": "📝", "no_entry": "⛔",
    "no_entry_sign": "🚫", "pencil2": "✏️", "question": "❓", "rotating_light": "🚨", "speech_balloon": "💬",
    "thought_balloon": "💭", "warning": "⚠️", "white_check_mark": "✅", "x": "❌",
    "large_green_circle": "🟢", "large_orange_circle": "🟠", "large_yellow_circle": "🟡",
}  # fmt: skip
_RICH_TEXT = {"rich_text_section": "paragraph", "rich_text_quote": "quote", "rich_text_preformatted": "preformatted"}


@dataclass(frozen=True)
class Reader:
    directory: Directory
    tz: str = HOME_ZONE
    now: Callable[[], datetime] = lambda: datetime.now(UTC)
    has_24_hour_clock: bool = False

    def message(self, text: str, blocks: list[Json], link_names: bool = False) -> list[Json]:
        return self.blocks(blocks) if blocks else self._mrkdwn(text, link_names, link_urls=True)

    def blocks(self, blocks: list[Json]) -> list[Json]:
        """The nodes of some blocks. Slack draws a table last, wherever it stands among them."""
        return [self._block(block) for block in sorted(blocks, key=lambda block: block["type"] == "table")]

    def _block(self, block: Json) -> Json:
        children: list[Json] = []
        match block["type"]:
            case "header":
                children = [self._text(block["text"])]
            case "section":
                if "text" in block:
                    children.append(self._text(block["text"]))
                if "fields" in block:
                    children.append({"kind": "fields", "children": [self._text(each) for each in block["fields"]]})
                if "accessory" in block:
                    children.append(self._button(block, block["accessory"]))
            case "context":
                children = [self._text(element) for element in block["elements"]]
            case "actions":
                children = [self._button(block, element) for element in block["elements"]]
            case "rich_text":
                children = [self._rich_text(element) for element in block["elements"]]
            case "table":
                children = [self._row(row, block.get("column_settings") or []) for row in block["rows"]]
            case "input":
                children = [self._text(block[key]) for key in ("label", "hint") if key in block]
                return {"kind": "input", "children": children, "block": block}
        return {"kind": block["type"], "children": children}

    def _row(self, row: list[Json], columns: list[Json]) -> Json:
        cells = []
        for index, cell in enumerate(row):
            if cell["type"] == "rich_text":
                children = [self._rich_text(element) for element in cell["elements"]]
            else:
                children = [{"kind": "paragraph", "children": [{"kind": "text", "text": cell["text"]}]}]
            align = columns[index].get("align") if index < len(columns) else None
            cells.append({"kind": "cell", "children": children, "align": align})
        return {"kind": "row", "children": cells}

    def _button(self, block: Json, button: Json) -> Json:
        node = {"kind": "button", "label": _with_emoji(button["text"]["text"]), "block_id": block.get("block_id")}
        node |= {key: button.get(key) for key in ("action_id", "style", "url")}
        if confirm := button.get("confirm"):
            node["confirm"] = {key: plain([self._text(confirm[key])]) for key in ("title", "text", "confirm", "deny")}
        return node

    def _text(self, text: Json) -> Json:
        if text["type"] == "plain_text":
            words = mrkdwn.unescape(text["text"])
            words = _with_emoji(words) if text.get("emoji", True) else words
            return {"kind": "paragraph", "children": [{"kind": "text", "text": words}]}
        automatic = not text.get("verbatim", False)
        return {"kind": "group", "children": self._mrkdwn(text["text"], automatic, automatic)}

    def _mrkdwn(self, text: str, link_names: bool, link_urls: bool) -> list[Json]:
        return [self._rich_text(part) for part in mrkdwn.parse(_with_emoji(text), link_names, link_urls)]

    def _rich_text(self, part: Json) -> Json:
        if part["type"] == "rich_text_list":
            items = [self._rich_text(item) | {"kind": "item"} for item in part["elements"]]
            return {
                "kind": part["style"],
                "children": items,
                "indent": part.get("indent"),
                "offset": part.get("offset"),
            }
        spans = [self._span(element) | {"style": element.get("style", {})} for element in part["elements"]]
        return {"kind": _RICH_TEXT[part["type"]], "children": spans}

    def _span(self, element: Json) -> Json:
        match element["type"]:
            case "link":
                return {"kind": "link", "text": element.get("text") or element["url"], "url": element["url"]}
            case "user":
                person = self.directory.people.get(user := element["user_id"])
                return {"kind": "mention", "text": f"@{person.name if person else user}", "users": [user]}
            case "usergroup":
                for handle, group in self.directory.groups.items():
                    if group.id == element["usergroup_id"]:
                        return {"kind": "mention", "text": f"@{handle}", "users": list(group.members)}
                return {"kind": "mention", "text": f"@{element['usergroup_id']}"}
            case "broadcast":
                return {"kind": "mention", "text": f"@{element['range']}", "everyone": True}
            case "channel":
                channel = self.directory.channels.get(element["channel_id"])
                return {"kind": "mention", "text": f"#{channel.name if channel else element['channel_id']}"}
            case "emoji":
                name = element["name"].partition("::")[0]  # drawn without its skin tone
                return {"kind": "text", "text": _EMOJI.get(name) or Emoji.replace(f":{name}:")}
            case "date":
                return {"kind": "text", "text": self._date(element)}
        return {"kind": "text", "text": element["text"]}

    def _date(self, element: Json) -> str:
        zone = ZoneInfo(self.tz)
        try:
            moment = datetime.fromtimestamp(element["timestamp"], UTC).astimezone(zone)
            words = _date_words(moment, self.now().astimezone(zone))
            if self.has_24_hour_clock:
                words |= {"time": f"{moment:%H:%M}", "time_secs": f"{moment:%H:%M:%S}"}
            return re.sub(r"\{(\w+)\}", lambda match: words[match[1]], element["format"])
        except (KeyError, ValueError, OverflowError, OSError):
            return str(element.get("fallback", ""))


def _date_words(moment: datetime, now: datetime) -> dict[str, str]:
    clock = f"{moment.hour % 12 or 12}:{moment:%M}"
    words = {
        "date": f"{moment:%B} {moment.day}, {moment.year}",
        "date_short": f"{moment:%b} {moment.day}, {moment.year}",
        "date_long": f"{moment:%A, %B} {moment.day}, {moment.year}",
    }
    nearby = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((moment.date() - now.date()).days)
    words |= {f"{name}_pretty": nearby or text for name, text in words.items()}
    seconds = (now - moment).total_seconds()
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if abs(seconds) >= size), ("second", 1))
    count = int(abs(seconds) // size)
    span = f"{count} {unit}{'' if count == 1 else 's'}"
    return words | {
        "date_num": f"{moment:%Y-%m-%d}",
        "time": f"{clock} {moment:%p}",
        "time_secs": f"{clock}:{moment:%S %p}",
        "ago": f"{span} ago" if seconds >= 0 else f"in {span}",
    }


def _with_emoji(text: str) -> str:
    return re.sub(r":([a-z0-9_+-]+):", lambda match: _EMOJI.get(match[1], match[0]), text)


def walk(nodes: list[Json]) -> Iterator[Json]:
    for node in nodes:
        yield node
        yield from walk(node.get("children", []))


def plain(nodes: list[Json]) -> str:
    """The words alone, a line for each paragraph, without formatting or buttons."""
    lines = (node for node in walk(nodes) if node["kind"] in (*_RICH_TEXT.values(), "item"))
    return "\n".join("".join(span["text"] for span in line["children"]) for line in lines)
