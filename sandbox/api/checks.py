"""The errors of the Web API, and the checks that its methods share."""

from typing import TypeVar

from sandbox.directory import BOT_USER_ID, Channel
from sandbox.mrkdwn import Json
from sandbox.workspace import Workspace

T = TypeVar("T")


class SlackError(Exception):
    """An `ok: false` that a correct app can meet, such as a deactivated user."""

    def __init__(self, code: str, *details: str, **fields: str) -> None:
        super().__init__(f"{code} ({'; '.join(details)})" if details else code)
        self.answer: Json = {"ok": False, "error": code, **fields}
        if details:
            self.answer["response_metadata"] = {"messages": [f"[ERROR] {detail}" for detail in details]}


class Refusal(SlackError):
    """An `ok: false` that is the app's own fault, such as a block over its limit. It is kept in `refusals`."""


def required(arguments: Json, name: str) -> str:
    if not isinstance(value := arguments.get(name), str) or not value:
        raise Refusal("invalid_arguments", f"missing required field: {name}")
    return value


def flag(arguments: Json, name: str, default: bool = False) -> bool:
    return default if arguments.get(name) is None else arguments[name] in (True, "1", "true")


def need_scope(workspace: Workspace, scope: str) -> None:
    if scope not in workspace.scopes:
        raise SlackError("missing_scope", needed=scope, provided=",".join(sorted(workspace.scopes)))


def visible(channel: Channel | None) -> Channel:
    if not channel or (channel.is_private and BOT_USER_ID not in channel.members):
        raise SlackError("channel_not_found")
    return channel


def joined(channel: Channel | None) -> Channel:
    channel = visible(channel)
    if BOT_USER_ID not in channel.members:
        raise SlackError("not_in_channel")
    return channel


def page_size(arguments: Json) -> int:
    limit = str(arguments.get("limit", 100))
    if not limit.isdecimal():
        raise Refusal("invalid_limit")
    return min(int(limit) or 100, 999)


def paged(items: list[T], arguments: Json) -> tuple[list[T], Json]:
    """One page of a listing, and the part of the answer that leads to the next."""
    if not (cursor := str(arguments.get("cursor") or 0)).isdecimal():
        raise Refusal("invalid_cursor")
    end = int(cursor) + page_size(arguments)
    return items[int(cursor) : end], {"response_metadata": {"next_cursor": str(end) if end < len(items) else ""}}
