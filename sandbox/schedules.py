"""A fake of PagerDuty's `GET /oncalls`, with schedules that go by the sandbox's clock."""

import asyncio
import secrets
from collections import deque
from dataclasses import dataclass
from datetime import datetime, timedelta

from aiohttp import web

from sandbox.mrkdwn import Json
from sandbox.workspace import Workspace

ESCALATION_POLICIES = ("PPOLICY1", "PPOLICY2")  # each uses every schedule, so a person is listed twice
LARGEST_PAGE = 100


@dataclass
class Schedule:
    turns: list[str]  # the ids of people in the sandbox, or the emails of people who are not. It may be empty
    since: datetime  # when the first turn began
    shift: timedelta = timedelta(hours=8)

    def holder(self, now: datetime) -> str | None:
        return self.turns[(now - self.since) // self.shift % len(self.turns)] if self.turns else None

    def next_handover(self, now: datetime) -> datetime:
        return now + self.shift - (now - self.since) % self.shift

    def hand_over(self, now: datetime) -> None:
        """Begin the next turn now, as an override would."""
        self.since -= self.next_handover(now) - now


class Schedules:
    def __init__(self, workspace: Workspace, failures: deque[str]) -> None:
        self.by_id = {"PSCHED1": Schedule(["U0SORA", "U0THEO"], workspace.now())}
        self.token = secrets.token_urlsafe(15)
        self._workspace = workspace
        self._failures = failures

    async def list_on_calls(self, request: web.Request) -> web.Response:
        self._workspace.calls["oncalls"] += 1
        failure = self._failures.popleft() if self._failures else "ok"
        if failure == "hang":
            await asyncio.Future()  # Cancelled when the caller gives up or the sandbox stops.
        if failure == "lost_answer" and request.transport:
            request.transport.abort()
        elif failure != "ok":
            return web.Response(status=429 if failure == "ratelimited" else int(failure))
        if request.headers.get("Authorization") != f"Token token={self.token}":
            return web.Response(status=401)
        if request.headers.get("Accept") != "application/vnd.pagerduty+json;version=2":
            self._workspace.refusals.append("oncalls: Accept must name version 2 of the API.")
            return web.Response(status=400)
        query = request.query
        wanted, is_expanded = query.getall("schedule_ids[]", self.by_id), "users" in query.getall("include[]", ())
        rows = [row for id in wanted if id in self.by_id for row in self._rows(id, is_expanded)]
        offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 25)), LARGEST_PAGE)
        page = {"offset": offset, "limit": limit, "more": offset + limit < len(rows)}
        return web.json_response({"oncalls": rows[offset : offset + limit], **page})

    def _rows(self, id: str, is_expanded: bool) -> list[Json]:
        schedule, now = self.by_id[id], self._workspace.now()
        if not (holder := schedule.holder(now)):
            return []
        person, end = self._workspace.people.get(holder), schedule.next_handover(now)
        user = {"id": f"PUSER{schedule.turns.index(holder)}", "type": "user_reference"}
        if is_expanded:
            user |= {"type": "user", "email": person.email if person else holder}
        return [
            {
                "escalation_policy": {"id": policy, "type": "escalation_policy_reference"},
                "escalation_level": 1,
                "schedule": {"id": id, "type": "schedule_reference"},
                "user": user,
                "start": (end - schedule.shift).isoformat(),
                "end": end.isoformat(),
            }
            for policy in ESCALATION_POLICIES
        ]
