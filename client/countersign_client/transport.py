"""Carries out a flow over HTTP, blocking or on the event loop."""

import os
import re
import ssl
import time
from functools import cache
from typing import Any, TypeVar

import httpx

from countersign_client.exchange import Flow, NoReply, Reply, Send, Sleep
from countersign_client.outcomes import Refused

T = TypeVar("T")
CONNECT_SECONDS = 5.0


class Transport:
    def __init__(self, url: str | None, token: str | None, requester: str | None) -> None:
        self._url = _address(_setting(url, "COUNTERSIGN_URL", "Countersign's address"))
        token = _setting(token, "COUNTERSIGN_TOKEN", "a client's token, or yours from `/countersign token`")
        self._headers = {
            "Authorization": f"Bearer {_header(token, 'COUNTERSIGN_TOKEN')}",
            "Content-Type": "application/json",
        }
        if requester is not None:
            self._headers["Countersign-Requester"] = _header(requester, "The requester")

    def run(self, flow: Flow[T]) -> T:
        with httpx.Client(**self._options()) as http:
            outcome: Reply | NoReply | None = None
            while True:
                try:
                    step = flow.send(outcome)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                if isinstance(step, Sleep):
                    time.sleep(step.seconds)
                outcome = self._send(http, step) if isinstance(step, Send) else None

    async def run_async(self, flow: Flow[T]) -> T:
        import asyncio  # which the commands would wait for at every start

        async with httpx.AsyncClient(**self._options()) as http:
            outcome: Reply | NoReply | None = None
            while True:
                try:
                    step = flow.send(outcome)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                if isinstance(step, Sleep):
                    await asyncio.sleep(step.seconds)
                outcome = await self._send_async(http, step) if isinstance(step, Send) else None

    def _send(self, http: httpx.Client, send: Send) -> Reply | NoReply:
        body, limit = bytearray(), time.monotonic() + send.timeout
        try:
            with http.stream(**_request(send)) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    _check_time(limit)
        except httpx.HTTPError as error:
            return self._no_reply(error)
        return Reply(response.status_code, bytes(body), response.headers.get("Retry-After", ""))

    async def _send_async(self, http: httpx.AsyncClient, send: Send) -> Reply | NoReply:
        body, limit = bytearray(), time.monotonic() + send.timeout
        try:
            async with http.stream(**_request(send)) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    _check_time(limit)
        except httpx.HTTPError as error:
            return self._no_reply(error)
        return Reply(response.status_code, bytes(body), response.headers.get("Retry-After", ""))

    def _options(self) -> dict[str, Any]:
        return {"base_url": self._url, "headers": self._headers, "verify": _tls(self._url.scheme)}

    def _no_reply(self, error: httpx.HTTPError) -> NoReply:
        why = "no answer in time" if isinstance(error, httpx.TimeoutException) else str(error) or type(error).__name__
        return NoReply(f"{why.rstrip('.')} ({self._url.netloc.decode()})")


def _request(send: Send) -> dict[str, Any]:
    return {
        "method": send.method,
        "url": send.path,
        "content": send.body,
        "headers": {"Idempotency-Key": send.key} if send.key else {},
        "timeout": httpx.Timeout(send.timeout, connect=min(send.timeout, CONNECT_SECONDS)),
    }


def _check_time(limit: float) -> None:
    """httpx times each read alone, so an answer that trickles in would never end."""
    if time.monotonic() > limit:
        raise httpx.ReadTimeout("too slow")


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Loading the authorities takes a quarter of a command's start, so plain HTTP gets a context that trusts none."""
    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _setting(given: str | None, variable: str, meaning: str) -> str:
    value = (os.environ.get(variable, "") if given is None else given).strip()
    if not value:
        raise Refused(f"{variable} is not set. Set it to {meaning}.", code="bad_settings")
    return value


def _address(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise Refused("COUNTERSIGN_URL must look like https://countersign.example.com.", code="bad_settings")
    return url


def _header(value: str, name: str) -> str:
    """Checked here, since httpx would quote a faulty token in its error."""
    if not re.fullmatch(r"[ -~]+", value):
        raise Refused(f"{name} is empty, or has a character that a header cannot carry.", code="bad_settings")
    return value.strip()
