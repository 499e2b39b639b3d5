"""Keeps a command's start short: a hook starts at every tool call."""

import sys


def skip_httpx_command_line() -> None:
    """Where click and rich are installed, importing httpx loads them for its own command, which takes 0.1 s."""
    sys.modules.setdefault("click", None)  # type: ignore[arg-type]
