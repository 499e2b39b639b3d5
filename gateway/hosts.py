"""The guard against DNS rebinding: a web page must not reach `/mcp` under a name of its own."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from gateway.errors import TurnedAway

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def check_host_and_origin(headers: Mapping[str, str], allowed: Collection[str]) -> None:
    """An address is always a fit Host, since only a name can be rebound."""
    host = host_name(headers.get("Host", ""))
    if host not in (*LOOPBACK, *allowed) and not _is_address(host):
        raise TurnedAway("unknown_host", "Countersign does not know itself by this name. Add it to ALLOWED_HOSTS.")
    if "Origin" in headers and host_name(headers["Origin"]) not in (*LOOPBACK, *allowed):
        raise TurnedAway("forbidden_origin", "A page of this origin may not call. Add its host to ALLOWED_HOSTS.")


def host_name(text: str) -> str:
    """Of a Host header, an origin or a URL."""
    with suppress(ValueError):
        return urlsplit(text if "//" in text else f"//{text}").hostname or ""
    return ""


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False
