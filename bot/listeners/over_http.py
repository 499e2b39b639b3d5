"""Slack's signed requests, for an app without Socket Mode."""

import asyncio

import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import SignatureVerifier

from bot.listeners.shapes import fault_in

log = structlog.get_logger()

# Bolt reads a body, and picks fields out of it, before it checks the signature.
_UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, RecursionError)


async def answer_slack(app: AsyncApp, signing_secret: str, request: web.Request) -> web.Response:
    if not _is_signed(signing_secret, await request.read(), request):
        return web.json_response({"error": "invalid request"}, status=401)
    try:
        parsed = await to_bolt_request(request)
        fault = fault_in(parsed.body)
    except _UNREADABLE:
        fault = "not JSON or a form of Slack's shape"
    if fault:
        log.warning("bad_request", fault=fault)
        raise web.HTTPBadRequest(text=f"This is not a request of Slack's ({fault}).\n")
    # Shielded, so that what Slack has sent is stored even if Slack stops waiting for the ack.
    return await to_aiohttp_response(await asyncio.shield(app.async_dispatch(parsed)))


def _is_signed(signing_secret: str, body: bytes, request: web.Request) -> bool:
    timestamp, signature = (request.headers.get(f"X-Slack-{name}", "") for name in ("Request-Timestamp", "Signature"))
    try:
        return SignatureVerifier(signing_secret).is_valid(body, timestamp, signature)
    except (ValueError, TypeError, OverflowError):  # a time that is no number, or bytes that are no text
        return False
