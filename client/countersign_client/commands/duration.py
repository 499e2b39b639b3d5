"""The value of `--wait`."""

import re
from argparse import ArgumentTypeError

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,7})([smhd]?)", text)):
        raise ArgumentTypeError(f"{text!r} is not a time like 90s, 30m, 4h or 2d")
    return int(match[1]) * UNITS[match[2]]
