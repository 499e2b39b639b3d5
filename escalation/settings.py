"""What email and paging share: their settings, the link to the card, and the record of what became of each message."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from email.utils import parseaddr
from hashlib import sha256
from ipaddress import ip_address
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from approvals import conversations, posts
from approvals.action import Action
from approvals.jobs import TryLater
from approvals.ledger import Ledger
from approvals.posts import Post
from config.escalation_policies import NotificationChannel
from config.policy import Policy
from config.settings import Settings
from config.words import say

LinkTo = Callable[[Action, str | None], Awaitable[tuple[str, bool]]]

SLACK_PATIENCE_SECONDS = 2.0
FAILING_TOO_LONG = timedelta(minutes=5)
DEFAULT_ROUTING_KEY = "${PAGERDUTY_ROUTING_KEY}"


class NotSetUp(Exception):
    """A setting is missing or malformed. The message gives the fix, and never the value."""


class Undeliverable(Exception):
    """Trying again would not help. The message goes on the record, so it holds no address and no key."""


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    is_tls: bool
    username: str | None
    password: str | None = field(repr=False)
    sender_name: str
    sender: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        if not settings.smtp_url:
            raise NotSetUp("Set SMTP_URL, such as smtp://user:password@mail.example.com:587, and SMTP_FROM.")
        malformed = NotSetUp(
            "Write SMTP_URL as smtp://user:password@host:port or smtps://…, "
            "with the user and the password percent-encoded (%2F for /, %23 for #)."
        )
        try:
            url = urlsplit(settings.smtp_url.get_secret_value().strip())
            port, host = url.port, (url.hostname or "").encode("idna").decode()
        except ValueError:
            raise malformed from None
        if url.scheme not in ("smtp", "smtps") or not host or url.path.strip("/") or url.query or url.fragment:
            raise malformed
        name, sender = parseaddr(settings.smtp_from or "")
        if not is_address(sender) or not name.isprintable():
            raise NotSetUp("Set SMTP_FROM to the sender's address, such as Countersign <bot@example.com>.")
        is_tls = url.scheme == "smtps"
        username, password = (unquote(part) if part else None for part in (url.username, url.password))
        return cls(host, port or (465 if is_tls else 587 if username else 25), is_tls, username, password, name, sender)

    @property
    def start_tls(self) -> bool | None:
        """None means when it is offered. A password never leaves this machine in the clear."""
        if self.is_tls:
            return False
        return True if self.password and not _is_loopback(self.host) else None


def is_address(text: str) -> bool:
    return re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", text, re.ASCII) is not None


def routing_key(reference: str, settings: Settings) -> str:
    """The key behind a `${NAME}`."""
    name = reference[2:-1]
    if reference == DEFAULT_ROUTING_KEY:
        key = settings.pagerduty_routing_key.get_secret_value() if settings.pagerduty_routing_key else ""
    else:
        key = os.environ.get(name, "")
    if len(key := key.strip()) != 32:
        raise NotSetUp(f"Set {name} to the 32-character key of a PagerDuty Events API v2 integration.")
    return key


def routing_references(policy: Policy) -> list[str]:
    levels = [level for ladder in policy.escalation_policies.values() for level in ladder.levels]
    paging = [level for level in levels if "pagerduty" in level.notification_channels]
    return list(dict.fromkeys(level.pagerduty.routing_key or DEFAULT_ROUTING_KEY for level in paging))


def missing_channels(policy: Policy, settings: Settings) -> list[str]:
    """A warning for each channel that the policy uses and the settings do not provide."""
    warnings = []
    ladders = policy.escalation_policies.values()
    if any("email" in level.notification_channels for ladder in ladders for level in ladder.levels):
        try:
            MailServer.of(settings)
        except NotSetUp as fix:
            warnings.append(f"The policy escalates by email, but that mail will be skipped. {fix}")
    for reference in routing_references(policy):
        try:
            routing_key(reference, settings)
        except NotSetUp as fix:
            warnings.append(f"The policy escalates to PagerDuty, but those pages will be skipped. {fix}")
    return warnings


async def best_link(link_to: LinkTo, action: Action, user: str | None = None) -> tuple[str, bool]:
    """The card is usually being posted at this moment. It is worth a short wait, and no more."""
    deadline = time.monotonic() + SLACK_PATIENCE_SECONDS
    while True:
        url, is_card = await link_to(action, user)
        if is_card or time.monotonic() >= deadline:
            return url, is_card
        await asyncio.sleep(0.1)


@dataclass
class Dispatch:
    """One job's messages about an action, on one channel. Hold the lock that is named by `subject`."""

    ledger: Ledger
    action: Action
    channel: NotificationChannel
    subject: str
    posts: dict[str, Post]
    delays: list[TryLater] = field(default_factory=list)

    @classmethod
    async def begin(cls, ledger: Ledger, action_id: int, channel: NotificationChannel, subject: str) -> Self:
        return cls(ledger, await ledger.get(action_id), channel, subject, await posts.load(ledger.database, subject))

    def is_settled(self, key: str) -> bool:
        return key in self.posts and bool(self.posts[key].ts or self.posts[key].error)

    async def is_pending(self) -> bool:
        """Asked just before sending, since people may have decided while we waited for the link."""
        return (await self.ledger.get(self.action.id)).state == "pending"

    async def attempt(
        self, key: str, send: Callable[[], Awaitable[None]], event: str, route: str = "", **detail: str | int
    ) -> None:
        """Send, and record `event` or why not. The try is noted first, since its answer may never come."""
        now = self.ledger.clock.now()
        post = self.posts.setdefault(key, Post(key, route, now))
        post.digest = str(int(post.digest or 0) + 1)
        await posts.save(self.ledger.database, self.subject, [post])
        try:
            await send()
            post.ts = now.isoformat()
        except TryLater as delay:
            self.delays.append(delay)
            if now - post.tried_at >= FAILING_TOO_LONG:
                await self._report_outage(post, delay)
            return
        except NotSetUp as fix:
            event, post.error = "notification_skipped", str(fix)
        except Undeliverable as refusal:
            event, post.error = "notification_failed", str(refusal)
            await self._report_refusal(refusal)
        await self._settle(post, event, detail)

    async def skip(self, key: str, fix: NotSetUp, **detail: str | int) -> None:
        if not self.is_settled(key):
            self.posts[key] = post = Post(key, "", self.ledger.clock.now(), error=str(fix))
            await self._settle(post, "notification_skipped", detail)

    def finish(self) -> None:
        """Raised last, so that one message's trouble holds up no other."""
        if self.delays:
            raise self.delays[0]

    async def _settle(self, post: Post, event: str, detail: dict[str, str | int]) -> None:
        facts: dict[str, Any] = {"channel": self.channel, **detail} | ({"error": post.error} if post.error else {})
        await self.ledger.change(self.action.id, lambda change: change.record(event, **facts))
        await posts.save(self.ledger.database, self.subject, [post])

    async def _report_refusal(self, refusal: Undeliverable) -> None:
        text = say(
            "A message about {ref} could not be sent by {channel}, and I will not try it again: {error}",
            ref=self.action.ref,
            channel=self.channel,
            error=refusal,
        )
        await conversations.tell(self.ledger.database, conversations.ADMINS, f"{self.subject}:{refusal}", text)

    async def _report_outage(self, post: Post, delay: TryLater) -> None:
        text = say(
            "Escalation by {channel} has been failing for some minutes, which holds up news of {ref}. "
            "I keep trying. The last error: {error}",
            channel=self.channel,
            ref=self.action.ref,
            error=delay,
        )
        # One outage holds up many requests, so the key names the day and not the request.
        key = f"outage:{self.channel}:{post.tried_at.timestamp() // 86_400:.0f}"
        await conversations.tell(self.ledger.database, conversations.ADMINS, key, text)


def may_have_arrived(post: Post) -> bool:
    """`digest` counts the tries. Only a first try that was turned away is sure to have had no effect."""
    return not post.error or post.digest != "1"


def unique_name(action: Action) -> str:
    """Every installation has an A-1001, and several may share a mailbox or a PagerDuty service."""
    origin = f"{action.conversation} {action.call_key} {action.created_at.timestamp()}"
    return f"countersign-{action.ref}-{sha256(origin.encode()).hexdigest()[:16]}"


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
