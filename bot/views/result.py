"""Shows the start of a tool's result on its card.

Everyone who sees the card can read it, so doubtful text is hidden.
"""

import json
import re
from contextlib import suppress
from typing import Any

from bot.views.arguments import argument_blocks
from bot.views.blocks import Block, context, quoted
from bot.views.mrkdwn import excerpt
from countersign.ledger.action import HIDDEN, Action, conceal
from countersign.ledger.evidence import secret_spellings
from countersign.masking.detector import Detector
from countersign.text.i18n import say, told

MOST_FIELDS, MOST_LINES = 8, 8
ROOM, ROOM_FOR_A_FIELD = 500, 80  # characters
_SEARCHED, _LONGEST_VALUE = 3000, 400  # characters: an answer may have 100,000
_NAMES_A_SECRET = re.compile(
    r"pass(?:word|wd|phrase|code)|secret|token|credential|authorization|bearer|(?:api|access|private)[ _-]?key"
    r"|비밀번호|암호|토큰",
    re.IGNORECASE,
)


def shown(action: Action, detector: Detector) -> list[Block]:
    if not (action.execution.shares_result and action.state == "done" and action.outcome):
        return []
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(str(action.outcome.text)), dict) and record:
            return _fields(record, action, detector)
    lines = _hidden(told(action.outcome.text).strip(), action, detector).split("\n")
    return [quoted(say("Result"), excerpt("\n".join(lines[:MOST_LINES]) + "…" * (len(lines) > MOST_LINES), ROOM))]


def _fields(record: dict[str, Any], action: Action, detector: Detector) -> list[Block]:
    fields = {}
    for name, value in list(record.items())[:MOST_FIELDS]:
        written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        line = f"{name}: {written}"  # its name may be what gives a value away
        safe = _hidden(line, action, detector)
        if safe != line or isinstance(value, str | list | dict):
            value = excerpt(safe.removeprefix(f"{name}: "), ROOM_FOR_A_FIELD)
        if _NAMES_A_SECRET.search(name):
            fields[excerpt(name, ROOM_FOR_A_FIELD)] = HIDDEN
        else:
            fields[excerpt(_hidden(name, action, detector), ROOM_FOR_A_FIELD)] = value
    blocks, is_shortened = argument_blocks({}, fields, budget=ROOM)
    notice = [context(say("Shortened to fit."))] * (is_shortened or len(fields) < len(record))
    return [context(say("Result")), *(blocks[:-1] if is_shortened else blocks), *notice]


def _hidden(text: str, action: Action, detector: Detector) -> str:
    """Without secret arguments, personal data, and whatever follows a word such as "password"."""
    text = conceal(action.conceal(text), secret_spellings(action))
    if word := _NAMES_A_SECRET.search(text, endpos=_SEARCHED):
        text = f"{text[: word.end()]} {HIDDEN}"
    # The search reads on past the cut, since half a value would not be recognized.
    found, text = detector.find(text[: _SEARCHED + _LONGEST_VALUE]), text[:_SEARCHED]
    for each in reversed(found):
        text = text[: each.start] + HIDDEN + text[each.end :]
    return text
