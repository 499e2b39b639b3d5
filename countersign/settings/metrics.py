"""When `/metrics`, which names clients and models, may be read without a token."""

from countersign.settings.environment import Settings
from countersign.settings.network import is_loopback


def why_metrics_need_a_token(settings: Settings, has_gateway: bool) -> str:
    """The reason that others may reach the port, or "" if there is none."""
    if has_gateway:
        return "other agents use this port"
    return "" if is_loopback(settings.host) else "HOST is not a loopback address"
