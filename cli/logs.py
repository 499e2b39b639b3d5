"""JSON lines on stderr, ours and the libraries' alike, with no secret in them."""

import logging
import os
import re
import sys
from typing import Any

import structlog

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|_KEY$|^DATABASE_URL$|^SMTP_URL$")
_SECRET_SHAPE = r"xox[a-z]-[\w-]+|xapp-[\w-]+|(?<=://)[^/\s:@\"]+:[^/\s@\"]+(?=@)|(?<=ticket=)[\w-]+"


def set_up_logs(level: int = logging.INFO) -> None:
    values = [value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) >= 8]
    secrets = re.compile("|".join([*map(re.escape, values), _SECRET_SHAPE]))

    def without_secrets(_: object, __: str, event: Any) -> Any:
        return {
            key: secrets.sub("[secret]", value) if isinstance(value, str) else value for key, value in event.items()
        }

    processors: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        without_secrets,
    ]
    as_json = structlog.processors.JSONRenderer(ensure_ascii=False)
    structlog.configure(
        processors=[*processors, as_json],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=as_json, foreign_pre_chain=processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # Workers log their own failures, a slow sweep shows in /readyz, and Bolt's warnings are about settings we chose.
    for chatty in ("procrastinate", "apscheduler", "slack_bolt"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
