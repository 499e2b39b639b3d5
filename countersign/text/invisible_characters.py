"""Reveals invisible and bidirectional control characters, so that what a person reads is all that is there."""

import re
import unicodedata

_PICTURE = (
    "[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935\u2b05-\u2b55"
    "\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]\ufe0f?"
)
_TAG_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
)
# Emoji are built with invisible joiners and selectors, so whole emoji are matched ahead of single characters.
_EMOJI_OR_SUSPECT = re.compile(
    f"(?P<emoji>{_TAG_FLAGS}|[0-9#*]\ufe0f\u20e3|{_PICTURE}(?:\u200d{_PICTURE})*)|[^\n\t -~가-힣\u3000]"
)
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Co", "Cs", "Zl", "Zp", "Zs"}
# Unicode files these under letters, marks or nothing, yet they draw nothing.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\ufffe\uffff"
    "\U000e0000-\U000e0fff]"
)


def reveal_invisible(text: str) -> str:
    """Spells out the characters that could hide or reorder what an approver reads, as ‹U+202E›."""
    return text if text.isascii() and text.isprintable() else _EMOJI_OR_SUSPECT.sub(_spelled, text)


def _spelled(match: re.Match[str]) -> str:
    found = match[0]
    if not match["emoji"] and (unicodedata.category(found) in _HIDDEN_CATEGORIES or _BLANKS.match(found)):
        return f"‹U+{ord(found):04X}›"
    return found
