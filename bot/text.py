"""Text on its way from and to Slack."""

import re
import unicodedata
from datetime import UTC, datetime

_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_LINKABLE = re.compile(r":(?=//)|(?<=[\w-])\.(?=[^\W\d_]{2})")  # Slack links a bare example.com too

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


def decode(slack_text: str) -> str:
    """An incoming message as its writer typed it."""
    return _TOKEN.sub(_typed, slack_text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _typed(token: re.Match[str]) -> str:
    target, label = token.groups()
    if target.startswith("tel:"):  # the label is what was typed, which may be an order number
        return label or target.removeprefix("tel:")
    if target.startswith("@"):
        return target
    if target.startswith("#"):
        return f"#{label}" if label else target
    if target.startswith("!"):
        return label or "@" + target[1:].removeprefix("subteam^")
    target = target.removeprefix("mailto:")
    if label and label in (target, target.partition("://")[2]):
        return label
    return f"{label} ({target})" if label else target


def escape(text: str) -> str:
    """For mrkdwn and top-level text: nothing in the result is a mention or a labelled link."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def inert(text: str) -> str:
    """For notification text: escaped, and with addresses written as example[.]com so that Slack fetches none."""
    return escape(_LINKABLE.sub(r"[\g<0>]", text))


def visible(text: str) -> str:
    """Spells out the characters that could hide or reorder what an approver reads, as ‹U+202E›."""
    return _EMOJI_OR_SUSPECT.sub(_spelled, text)


def _spelled(match: re.Match[str]) -> str:
    found = match[0]
    if not match["emoji"] and (unicodedata.category(found) in _HIDDEN_CATEGORIES or _BLANKS.match(found)):
        return f"‹U+{ord(found):04X}›"
    return found


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[: limit - 1] + "…" if limit > 0 else ""


def pieces(text: str, limit: int) -> list[str]:
    """Cuts text into parts that join back into it, after a line or a word where one ends in reach."""
    parts, start = [], 0
    while len(text) - start > limit:
        reach = (start + limit // 2, start + limit)
        end = text.rfind("\n", *reach) + 1 or text.rfind(" ", *reach) + 1 or start + limit
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]] if text else []


def mention(user_id: str) -> str:
    return f"<@{escape(user_id)}>"


def moment(when: datetime) -> str:
    """A date and time that Slack shows in each reader's own zone."""
    return f"<!date^{int(when.timestamp())}^{{date_short_pretty}} {{time}}|{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC>"
