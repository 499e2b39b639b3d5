"""`/v1`: ask, wait, claim, report and withdraw, as JSON over HTTP."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from uuid import uuid4

from aiohttp import web
from pydantic import ValidationError

from countersign.ledger.action import Action
from countersign.ledger.ledger import Ledger
from countersign.text.exact_json import Repeated, read_json
from gateway import models
from gateway.bearers import Bearer
from gateway.errors import TurnedAway
from gateway.requests import Requests
from gateway.wording import status_message, waiting_for

LONGEST_WAIT_SECONDS = 55  # under the minute after which many proxies end an idle request
KEY_HEADER = "Idempotency-Key"

BodyType = TypeVar("BodyType", bound=models.Body)


class HttpApi:
    def __init__(self, ledger: Ledger, requests: Requests) -> None:
        self._ledger = ledger
        self._requests = requests

    async def create(self, request: web.Request, bearer: Bearer, body: bytes) -> web.Response:
        """Submit a call. It answers at once: 201, or 200 for a known Idempotency-Key."""
        new = _parsed(models.NewRequest, body)
        action, is_new = await self._requests.submit(
            bearer, _key(request), new.tool, new.arguments, new.reason, new.editable
        )
        return await self._answer(action, 201 if is_new else 200)

    async def read(self, request: web.Request, bearer: Bearer, _: bytes) -> web.Response:
        """Read a request, at once or when it stops waiting."""
        seconds = _seconds(request.query.get("wait", "0"))
        action = await self._requests.find(bearer, request.match_info["id"])
        return await self._answer(await self._requests.wait(bearer, action, seconds) if seconds else action)

    async def claim(self, request: web.Request, bearer: Bearer, body: bytes) -> web.Response:
        """Take the approval of a tool that you run. It is handed out once. Run the `arguments` of this answer."""
        reports = _parsed(models.Claim, body or b"{}").reports
        action = await self._requests.find(bearer, request.match_info["id"])
        return await self._answer(await self._requests.claim(action, _key(request), reports))

    async def report(self, request: web.Request, bearer: Bearer, body: bytes) -> web.Response:
        """Say how a call that you claimed ended."""
        report = _parsed(models.Report, body)
        action = await self._requests.find(bearer, request.match_info["id"])
        return await self._answer(await self._requests.report(action, report.ok, report.text))

    async def withdraw(self, request: web.Request, bearer: Bearer, _: bytes) -> web.Response:
        """Withdraw a request that has not been sent or claimed."""
        action = await self._requests.find(bearer, request.match_info["id"])
        return await self._answer(await self._requests.withdraw(action))

    async def _answer(self, action: Action, status: int = 200) -> web.Response:
        people = await waiting_for(self._ledger.directory, action)
        answer = models.Request(
            id=action.ref,
            state=action.state,
            tool=action.tool,
            arguments=action.arguments,
            message=status_message(action, people),
            approvers=[models.Approver(id=vote.by, email=vote.email) for vote in action.approvers],
            grants=action.grants_used,
            break_glass=action.broke_glass,
            waiting_for=people,
            result=await self._result(action),
        )
        self._requests.note_collected(action)
        return web.json_response(text=answer.model_dump_json(), status=status)

    async def _result(self, action: Action) -> models.Result | None:
        if not action.outcome or action.state not in ("done", "failed", "answered"):
            return None
        result = models.Result(ok=action.state != "failed", text=action.outcome.text)
        if whole := await self._requests.result_of(action):
            result.content = [
                block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in whole.content
            ]
            result.structured_content = whole.structuredContent
        return result


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[[HttpApi, web.Request, Bearer, bytes], Awaitable[web.Response]]
    body: type[models.Body] | None = None
    errors: tuple[str, ...] = ()  # beside those that any route can give


ROUTES = [
    Route(
        "POST",
        "/v1/requests",
        HttpApi.create,
        models.NewRequest,
        ("key_reused", "unknown_tool", "invalid_arguments", "too_many_open"),
    ),
    Route("GET", "/v1/requests/{id}", HttpApi.read),
    Route("DELETE", "/v1/requests/{id}", HttpApi.withdraw, errors=("not_open",)),
    Route(
        "POST",
        "/v1/requests/{id}/claim",
        HttpApi.claim,
        models.Claim,
        ("not_approved", "paused", "already_claimed", "not_claimable"),
    ),
    Route("POST", "/v1/requests/{id}/result", HttpApi.report, models.Report, ("not_claimed", "already_reported")),
]


def _parsed(model: type[BodyType], body: bytes) -> BodyType:
    try:
        sent = read_json(body)
    except (ValueError, RecursionError):
        raise TurnedAway("invalid_body", "The body is not valid JSON, or is nested too deeply.") from None
    if not isinstance(sent, dict):
        raise TurnedAway("invalid_body", "The body must be a JSON object.")
    if twice := [key for key, value in sent.items() if isinstance(value, Repeated)]:
        raise TurnedAway("invalid_body", f"`{twice[0][:80]}` is given twice. Keep one.")
    try:
        return model.model_validate(sent)
    except ValidationError as invalid:
        faults = [
            f"{'.'.join(map(str, error['loc']))[:80] or 'The body'}: {error['msg']}." for error in invalid.errors()
        ]
        raise TurnedAway("invalid_body", " ".join(faults[:5])) from None


def _key(request: web.Request) -> str:
    """Without one, each request is a new one."""
    return request.headers.get(KEY_HEADER, "").strip() or uuid4().hex


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if float(text) >= 0:
            return min(float(text), LONGEST_WAIT_SECONDS)
    raise TurnedAway("invalid_body", "`wait` must be a number of seconds, such as 30.")
