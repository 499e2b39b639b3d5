"""Reads and validates the settings for email and paging, and checks that they cover what the policy uses."""

import os
import re
from dataclasses import dataclass, field
from email.utils import parseaddr
from typing import Self
from urllib.parse import unquote, urlsplit

import aiosmtplib

from countersign.policy.model.policy import Policy
from countersign.settings.environment import Settings
from countersign.settings.network import is_loopback
from countersign.text.i18n import Message, message

SMTP_TIMEOUT_SECONDS = 15
DEFAULT_ROUTING_KEY = "${PAGERDUTY_ROUTING_KEY}"

# Exchange Online's replies when passwords are turned off. A wrong password is 5.7.139 too, in other words.
_NO_PASSWORDS = re.compile(
    r"5\.7\.30\s+Basic authentication"
    r"|5\.7\.139\b.*(is disabled|security defaults|did not meet the criteria)",
    re.IGNORECASE | re.DOTALL,
)


class NotSetUp(Exception):
    """A setting is missing or malformed. The message gives the fix, and never the value."""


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
            raise NotSetUp(message("Set SMTP_URL, such as smtp://user:password@mail.example.com:587, and SMTP_FROM."))
        malformed = NotSetUp(
            message(
                "Write SMTP_URL as smtp://user:password@host:port or smtps://…, with the user and the password "
                "percent-encoded (%2F for /, %23 for #)."
            )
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
            raise NotSetUp(message("Set SMTP_FROM to the sender's address, such as Countersign <bot@example.com>."))
        is_tls = url.scheme == "smtps"
        username, password = (unquote(part) if part else None for part in (url.username, url.password))
        return cls(host, port or (465 if is_tls else 587 if username else 25), is_tls, username, password, name, sender)

    def client(self) -> aiosmtplib.SMTP:
        """Return an SMTP client.

        It uses STARTTLS if offered, and requires TLS to send a password to another machine.
        """
        must_encrypt = bool(self.password) and not is_loopback(self.host)
        return aiosmtplib.SMTP(
            hostname=self.host,
            port=self.port,
            username=self.username,
            password=self.password,
            use_tls=self.is_tls,
            start_tls=False if self.is_tls else must_encrypt or None,
            timeout=SMTP_TIMEOUT_SECONDS,
        )


def microsoft_365_advice(error: Exception) -> Message | None:
    """Return the cause and the way round it, if this is Microsoft 365 refusing to take any password."""
    if not (isinstance(error, aiosmtplib.SMTPResponseException) and _NO_PASSWORDS.search(error.message)):
        return None
    return message(
        "Microsoft 365 does not take a password for SMTP from this account. Set SMTP_URL to your domain's "
        "MX host, on port 25 and with no user. That needs an Exchange connector for this machine's IP "
        "address unless Direct Send is allowed. Or use a mail service that takes a password, such as Azure "
        "Communication Services or Amazon SES."
    )


def is_address(text: str) -> bool:
    return re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", text, re.ASCII) is not None


def routing_key(reference: str, settings: Settings) -> str:
    """Return the PagerDuty routing key that a `${NAME}` refers to. Raises `NotSetUp` if it is missing or malformed."""
    name = reference[2:-1]
    if reference == DEFAULT_ROUTING_KEY:
        key = settings.pagerduty_routing_key.get_secret_value() if settings.pagerduty_routing_key else ""
    else:
        key = os.environ.get(name, "")
    if len(key := key.strip()) != 32:
        raise NotSetUp(
            message("Set {name} to the 32-character key of a PagerDuty Events API v2 integration.", name=name)
        )
    return key


def api_token(settings: Settings) -> str:
    token = settings.pagerduty_api_token.get_secret_value().strip() if settings.pagerduty_api_token else ""
    if not re.fullmatch(r"[!-~]+", token):
        raise NotSetUp(
            message("Set PAGERDUTY_API_TOKEN to a PagerDuty REST API key, and nothing else. It may be read-only.")
        )
    return token


def routing_references(policy: Policy) -> list[str]:
    levels = [level for ladder in policy.escalation_policies.values() for level in ladder.levels]
    paging = [level for level in levels if "pagerduty" in level.notification_channels]
    return list(dict.fromkeys(level.pagerduty.routing_key or DEFAULT_ROUTING_KEY for level in paging))


def sends_mail(policy: Policy) -> bool:
    ladders = policy.escalation_policies.values()
    return any("email" in level.notification_channels for ladder in ladders for level in ladder.levels)


def missing_channels(policy: Policy, settings: Settings) -> list[str]:
    """A warning for each channel that the policy uses and the settings do not provide."""
    warnings = []
    if sends_mail(policy):
        try:
            MailServer.of(settings)
        except NotSetUp as fix:
            warnings.append(f"The policy escalates by email, but that mail will be skipped. {fix}")
    for reference in routing_references(policy):
        try:
            routing_key(reference, settings)
        except NotSetUp as fix:
            warnings.append(f"The policy escalates to PagerDuty, but those pages will be skipped. {fix}")
    if policy.schedules:
        try:
            api_token(settings)
        except NotSetUp as fix:
            warnings.append(f"A role names a PagerDuty schedule, but nobody will count as on call. {fix}")
    return warnings
