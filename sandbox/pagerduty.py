"""A fake of PagerDuty's Events API v2: strict about what it takes, and it pages nobody."""

import asyncio
import secrets
from collections import deque
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from aiohttp import web

from sandbox.mrkdwn import Json
from sandbox.readers import PAGER
from sandbox.workspace import Workspace

LARGEST_BODY = 512 * 1024
ACTIONS = ("trigger", "acknowledge", "resolve")
SEVERITIES = ("critical", "error", "warning", "info")


@dataclass(frozen=True)
class PageEvent:
    at: datetime
    body: Json

    @property
    def action(self) -> str:
        return str(self.body["event_action"])

    @property
    def alert(self) -> tuple[str, str]:
        """The key of the alert that this event belongs to. Events join one alert only if both parts are the same."""
        return self.body["routing_key"], self.body["dedup_key"]


class PagerDuty:
    def __init__(self, workspace: Workspace, failures: deque[str]) -> None:
        self.received: list[PageEvent] = []
        self._workspace = workspace
        self._failures = failures

    async def enqueue(self, request: web.Request) -> web.Response:
        size = len(await request.read())
        self._workspace.calls["pagerduty"] += 1
        self._workspace.changed()
        failure = self._failures.popleft() if self._failures else ""
        if failure == "hang":
            await asyncio.Future()  # Cancelled when the caller gives up or the sandbox stops.
        if failure not in ("", "lost_answer"):
            return web.Response(status=429 if failure == "ratelimited" else int(failure))
        try:
            body = await request.json()
            _check(body, size)
        except ValueError as mistake:
            self._workspace.refusals.append(f"pagerduty: {mistake}")
            return web.json_response({"status": "invalid event", "errors": [str(mistake)]}, status=400)
        body.setdefault("dedup_key", secrets.token_hex(16))
        self.received.append(PageEvent(self._workspace.now(), body))
        self._workspace.readers.show(PAGER, "a page", body)
        self._workspace.changed()
        if failure == "lost_answer" and request.transport:
            request.transport.abort()
        return web.json_response({"status": "success", "dedup_key": body["dedup_key"]}, status=202)


def _check(body: Any, size: int) -> None:
    if not isinstance(body, dict) or size > LARGEST_BODY:
        raise ValueError("The event must be a JSON object of at most 512 KB.")
    _need_text(body, "routing_key", shortest=32, longest=32)
    _need_one_of(body, "event_action", ACTIONS)
    if "dedup_key" in body or body["event_action"] != "trigger":
        _need_text(body, "dedup_key", longest=255)
    if body["event_action"] == "trigger":
        _need_text(body.get("payload"), "summary", longest=1024)
        _need_text(body["payload"], "source")
        _need_one_of(body["payload"], "severity", SEVERITIES)
        if not isinstance(links := body.get("links", []), list):
            raise ValueError("links must be a list.")
        for link in links:
            _need_text(link, "href")


def _need_text(parent: object, name: str, shortest: int = 1, longest: int = LARGEST_BODY) -> None:
    value = parent.get(name) if isinstance(parent, dict) else None
    if not isinstance(value, str) or not shortest <= len(value) <= longest:
        raise ValueError(f"{name} must be text of {shortest} to {longest} characters.")


def _need_one_of(parent: Json, name: str, choices: tuple[str, ...]) -> None:
    if parent.get(name) not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}.")
