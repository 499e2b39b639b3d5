"""Messages and modals, as live objects: an update changes the one that a caller already holds."""

import copy
import secrets
from dataclasses import dataclass, field

from sandbox import forms
from sandbox.directory import APP_ID, BOT_ID, BOT_USER_ID, TEAM_ID
from sandbox.files import File
from sandbox.mrkdwn import Json
from sandbox.reader import Reader, plain, walk

Position = tuple[int, int]  # of a button: its block's index, and its own within the block
SUBMIT: Position = (-1, 0)  # a modal's submit button, which is below the blocks


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(6).upper()


def _controls(block: Json) -> list[Json]:
    if block["type"] == "actions":
        return list(block["elements"])
    return [block[key] for key in ("accessory", "element") if key in block]


def with_ids(blocks: list[Json]) -> list[Json]:
    """The blocks with every block and action id filled in, as Slack makes up those that an app leaves out."""
    for block in blocks:
        block.setdefault("block_id", new_id("b"))
        for control in _controls(block):
            control.setdefault("action_id", new_id("a"))
    return blocks


def buttons_in(blocks: list[Json]) -> list[Json]:
    """Every button, each with the id of its block."""
    return [
        control | {"block_id": block["block_id"]}
        for block in blocks
        for control in _controls(block)
        if control["type"] == "button"
    ]


def button_at(blocks: list[Json], position: Position) -> Json | None:
    row, column = position
    return next(iter(buttons_in(blocks[row : row + 1])[column:]), None)


def position_of(surface: "Message | View", label: str) -> Position:
    """Where the first button with this label is."""
    for row, block in enumerate(surface.blocks):
        for column, button in enumerate(buttons_in([block])):
            if button["text"]["text"] == label:
                return row, column
    if isinstance(surface, View) and surface.raw.get("submit", {}).get("text") == label:
        return SUBMIT
    raise LookupError(f"There is no {label!r} button in {surface}")


@dataclass(eq=False, repr=False)
class Message:
    reader: Reader
    channel: str
    ts: str
    user: str
    text: str
    blocks: list[Json] = field(default_factory=list)
    thread_ts: str | None = None
    metadata: Json | None = None
    visible_to: str | None = None  # The one person who sees an ephemeral message.
    files: list[File] = field(default_factory=list)
    attachments: list[Json] = field(default_factory=list)  # Forwarded messages, pasted cells, previews of links.
    through_app: str | None = None  # The id of an app that sent it in a person's name.
    link_names: bool = False
    may_unfurl: bool = True
    edited: bool = False
    edited_ts: str | None = None  # When its writer last edited it.
    deleted: bool = False
    is_tombstone: bool = False  # Deleted by its writer, and still heading its replies.
    acked: bool = False
    event: Json | None = None  # How a person's message was announced to the app.

    def __post_init__(self) -> None:
        self.sent_at = self.reader.now()
        self._as_posted = (self.text, with_ids(self.blocks))
        self.plain = plain(self.reader.message(self.text, self.blocks))

    def __repr__(self) -> str:
        place = f" in thread {self.thread_ts}" if self.thread_ts else ""
        audience = f" only for {self.visible_to}" if self.visible_to else ""
        return f"<{self.ts} by {self.user}{place}{audience}: {self.plain!r} {self.buttons or ''}>"

    def rewrite(self, text: str, blocks: list[Json]) -> None:
        self.text, self.blocks, self.edited = text, with_ids(blocks), True
        self.plain = plain(self.reader.message(text, blocks))

    def snapshot(self) -> "Message":
        """The message as it is now, like a screen that has stopped refreshing."""
        return copy.copy(self)

    @property
    def buttons(self) -> list[str]:
        return [button["text"]["text"] for button in buttons_in(self.blocks)]

    @property
    def pings(self) -> set[str]:
        """The ids of the people whom a mention notified. An update notifies nobody."""
        return self._mentioned(*self._as_posted)

    @property
    def mentions(self) -> set[str]:
        """The ids of the people whom it mentions now."""
        return self._mentioned(self.text, self.blocks)

    @property
    def unfurls(self) -> list[str]:
        """The addresses that Slack's servers would fetch for a preview."""
        urls = (node["url"] for node in self._nodes(self.text, self.blocks) if node["kind"] == "link")
        return [url for url in dict.fromkeys(urls) if self.may_unfurl and url.startswith("http")]

    def _nodes(self, text: str, blocks: list[Json]) -> list[Json]:
        return list(walk(self.reader.message(text, [], self.link_names) + self.reader.blocks(blocks)))

    def _mentioned(self, text: str, blocks: list[Json]) -> set[str]:
        people: set[str] = set()
        for node in self._nodes(text, blocks):
            people.update(node.get("users", []))
            if node.get("everyone") and (channel := self.reader.directory.channel_by_id(self.channel)):
                people.update(channel.members)
        return people - {self.user}

    def wire(self, all_metadata: bool = True) -> Json:
        """The message as Slack's APIs show it."""
        message: Json = {"type": "message", "ts": self.ts, "user": self.user, "text": self.text, "team": TEAM_ID}
        if self.user == BOT_USER_ID:
            message |= {"bot_id": BOT_ID, "app_id": APP_ID}
        elif (author := self.reader.directory.people[self.user]).is_bot:
            message["bot_id"] = f"B{author.id[1:]}"
        else:
            message["team"] = author.team_id
        if self.through_app:
            message |= {"app_id": self.through_app, "bot_id": f"B{self.through_app[1:]}"}
        if self.files:
            message |= {"subtype": "file_share", "files": [file.in_a_message() for file in self.files]}
        if self.edited_ts:
            message["edited"] = {"user": self.user, "ts": self.edited_ts}
        if self.metadata:
            message["metadata"] = self.metadata if all_metadata else {"event_type": self.metadata["event_type"]}
        return message | {key: value for key in ("blocks", "thread_ts", "attachments") if (value := getattr(self, key))}


class View:
    def __init__(self, reader: Reader, user: str, raw: Json, previous: "View | None" = None) -> None:
        self.reader = reader
        self.user = user
        self.previous = previous  # The view under this one in the stack.
        self.id = new_id("V")
        self.rewrite(raw)

    def __repr__(self) -> str:
        return f"<{self.title!r} for {self.user}: {self.plain!r} {self.buttons or ''}>"

    def rewrite(self, raw: Json) -> None:
        self.blocks = with_ids(raw["blocks"])
        self.raw: Json = {"callback_id": "", "private_metadata": "", **raw} | {
            "id": self.id,
            "hash": new_id("h"),
            "team_id": TEAM_ID,
            "app_id": APP_ID,
            "bot_id": BOT_ID,
            "root_view_id": self.stack[0].id,
            "previous_view_id": self.previous.id if self.previous else None,
            "state": {"values": {}},
        }

    @property
    def stack(self) -> list["View"]:
        return [*self.previous.stack, self] if self.previous else [self]

    @property
    def title(self) -> str:
        return str(self.raw["title"]["text"])

    @property
    def plain(self) -> str:
        return plain(self.reader.blocks(self.blocks))

    @property
    def buttons(self) -> list[str]:
        return [button["text"]["text"] for button in buttons_in(self.blocks)]

    @property
    def input_blocks(self) -> list[Json]:
        return [block for block in self.blocks if block["type"] == "input"]

    @property
    def inputs(self) -> dict[str, str | list[str] | None]:
        """Each input's label and the value that it starts with."""
        return {block["label"]["text"]: forms.initial_value(block["element"]) for block in self.input_blocks}
