"""Finds where literal credentials stand in a text.

What is found gets hidden from approvers, so these rules are narrower than a secret scanner's. A match never holds
anything that a shell evaluates, and is never a host, a path or a recipient. Every pattern runs in linear time.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

Kind = Literal["password", "key", "ambiguous"]

SHORTEST, LONGEST_PASSWORD, LONGEST_KEY = 4, 128, 4096
_LOOK_BACK = 200  # characters


class Span(NamedTuple):
    """The position of a credential in a text."""

    start: int
    end: int
    variable: str = ""  # the name that it is assigned to, if only that name says that it is a credential


# Tokens with a well-known prefix or format, such as Stripe's, GitHub's and Slack's.
_ISSUED = re.compile(
    r"""(?:(?<![\w.@/~])(?<!\w-)|(?<=\\n))(?:
        [sr]k_(?:live|test)_[A-Za-z0-9]{10,} | whsec_[A-Za-z0-9]{24,}
      | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{40,} | gl(?:pat|dt|rt|ptt)-[\w-]{20,}
      | xox[abeprs]-\d[A-Za-z0-9-]{18,} | xapp-\d-[A-Za-z0-9-]{20,} | cstok_[0-9a-f]{32,}
      | sk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,} | sk-[A-Za-z0-9]{32,}
      | AIza[\w-]{35,} | GOCSPX-[\w-]{24,} | ya29\.[\w-]{40,}
      | (?:npm|hf|gsk|shpat|shpss|dop_v1|lin_api|ntn)_[A-Za-z0-9]{30,} | pypi-AgE[\w-]{40,} | dckr_pat_[\w-]{24,}
      | hv[sb]\.[\w-]{24,} | SG\.[\w-]{22}\.[\w-]{43,} | eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{16,}
    )""",
    re.VERBOSE | re.ASCII,
)
_GOES_ON_AS_A_PLACE = re.compile(r"[./]\w|/|@", re.ASCII)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# A line of its body, after a real or an escaped line break, and perhaps in a diff. Headers are passed over.
_KEY_LINE = re.compile(
    r"(?:(?:\r?\n|\\r|\\n)[ \t]*(?:[+-][ \t]+|-)?)++(?:[A-Z][\w-]+: [^\n\\]*|([A-Za-z0-9+/]++={0,2})(?=[\r\n\\]|\Z))"
)

_PASSWORD = r"[\w.~+/@!#%^*?-]++={0,2}"
# In each of these, what stands before a value says that it is a credential.
_INTRODUCED = [
    (hint, re.compile(pattern, re.ASCII))
    for hint, pattern in [
        ("://", r"://[\w.%+-]{0,128}:([\w.~+!%^*=-]++)(?=@[\w\[])"),
        ("hooks.slack.com", r"://hooks\.slack\.com/services/T\w+/B\w+/([A-Za-z0-9]{20,})"),
        ("api.telegram.org", r"://api\.telegram\.org/bot\d+:([\w-]{30,})"),
        ("curl", rf"\bcurl\b[^\n;|&]{{0,{_LOOK_BACK}}}? (?:-u ?|--user[ =])['\"]?[\w.@+-]{{0,128}}:({_PASSWORD})"),
        ("mysql", rf"\bmysql(?:dump|admin)? [^\n;|&]{{0,{_LOOK_BACK}}}?(?<= )-p['\"]?({_PASSWORD})"),
        ("sshpass", rf"\bsshpass -p ?['\"]?({_PASSWORD})"),
        ("docker", rf"\bdocker login [^\n;|&]{{0,{_LOOK_BACK}}}?(?<= )-p ['\"]?({_PASSWORD})"),
        ("redis-cli", rf"\bredis-cli [^\n;|&]{{0,{_LOOK_BACK}}}?(?<= )-a ['\"]?({_PASSWORD})"),
        ("identified", rf"(?i)\bidentified by '({_PASSWORD})'"),
        ("password", rf"(?i)\bpassword '({_PASSWORD})'"),
    ]
]
_SCHEME = re.compile(r"\b(?i:bearer|basic|token) ([\w.~+/-]++={0,2})", re.ASCII)
# The end of a name, and its value: NAME=value, "name": "value", --name value.
_ASSIGNED = re.compile(
    r"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|key(?:_id)?|credentials?|auth|sig)"
    rf"(?P<sign>(?:\\?['\"])?[ \t]{{0,8}}(?:=>|:=|[=:])[ \t]{{0,8}}| )(?P<quote>\\?['\"])?"
    rf"(?=(?P<value>[\w.~+/@!#%^*?-]{{1,{LONGEST_KEY}}}+={{0,2}}))",
    re.ASCII,
)
_NAME_BACKWARDS = re.compile(r"[\w-]{0,80}", re.ASCII)
_KINDS: list[tuple[Kind | None, re.Pattern[str]]] = [
    (None, re.compile(r"(page|next|continuation|sync|cursor|idempotency|request|from|to|public|sell|buy)_?token$")),
    ("password", re.compile(r"pass(word|wd|phrase)$|(^|_)pass$|_pwd$")),
    ("key", re.compile(r"(api|secret|secret_?access)_?key$|(client|api|app|signing|webhook|jwt)_?secret$")),
    ("key", re.compile(r"(access|auth|api|bearer|refresh|session|bot)_?token$|^aws_access_key_id$")),
    ("ambiguous", re.compile(r"(secret|token|credentials?)$|(^|_)(auth|authorization|pwd|sig)$")),
    ("ambiguous", re.compile(r"(private|signing|encryption|license|account|master|routing|subscription)_?key$")),
]
_NAMES_A_TARGET = re.compile(
    r"(^|_)(to|b?cc|recipient|channel|host(name)?|server|domain|path|file(name)?|dir(ectory)?|folder|bucket|table"
    r"|database|branch|repo(sitory)?|destination|target)s?$"
)
_SETTINGS = {"true", "false", "none", "null", "required", "optional", "disabled", "enabled", "string", "prompt"}
_PLACE = re.compile(r"^[-./~]|/|@.*\.[A-Za-z]{2}|\.[A-Za-z]{2,}$|^\d+(\.\d+){3}$|^0x[0-9a-fA-F]{40}$|%\w+%")
_FILE_OR_HOST_COMES_NEXT = re.compile(
    r"(?:(?:^|[\n;&|(`]|sudo) *(?:(?:rm|rmdir|mv|cp|scp|rsync|cd|cat|tee|chmod|chown|dropdb)(?: +[^\s;&|<>]+)*"
    r"|(?:ssh|ping)(?: +-\w+)*|curl|wget) +|\S >>? *)['\"]?\Z"
)
_EVALUATED = re.compile(r"[$`;|&<>()\\\n\r]| -")


def find(text: str) -> list[Span]:
    """The credentials in a text, in order and without overlaps."""
    if len(text) < 8:
        return []
    found: list[Span] = []
    spans = [*_issued(text), *_private_keys(text), *_introduced(text), *_assigned(text)]
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.variable)):
        if not found or span.start >= found[-1].end:
            found.append(span)
    return found


def find_in_field(name: str, text: str) -> list[Span]:
    """Find the credentials in a field's value. The field's name may mark it as a credential, or as a target to show."""
    kind = kind_of(name)
    if kind == "password":
        literal = text[: found.start()] if (found := _EVALUATED.search(text)) else text
        if literal and _is_password(text if len(literal) < SHORTEST else literal):
            rest = [span for span in find(text) if span.start >= len(literal)]
            return [Span(0, len(literal), name), *rest]
    elif kind and re.fullmatch(_PASSWORD, text, re.ASCII) and _fits(kind, text):
        return [Span(0, len(text), "" if _ISSUED.fullmatch(text) else name)]
    spans = find(text)
    return [] if spans == [Span(0, len(text))] and _NAMES_A_TARGET.search(_snake_case(name)) else spans


def kind_of(name: str) -> Kind | None:
    """Return the kind of credential that a name suggests, or None.

    An `ambiguous` name, such as `token`, is just as often used for a cryptocurrency or for the name of a secret.
    """
    words = _snake_case(name[-80:])
    kind = next((kind for kind, pattern in _KINDS if pattern.search(words)), None)
    if name.isupper() and kind is None and words.endswith("_key") and not re.search(r"public|idempotency|s3", words):
        return "ambiguous"
    return "key" if kind == "ambiguous" and name.isupper() and words.endswith(("_token", "_secret")) else kind


def is_random(value: str) -> bool:
    """Whether a value looks generated, and so is unlikely to be the name of anything."""
    if re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", value) or _ISSUED.fullmatch(value):
        return True
    if "/" in value:
        return bool(re.fullmatch(r"[A-Za-z0-9+/]{32,}={0,2}", value)) and _variety(value.replace("/", "")) > 0.35
    runs = re.findall(r"[A-Za-z0-9]{10,}", value) if len(value) >= 16 else []
    return any(_variety(run) > (0.4 if run.isalpha() else 0.15) for run in runs)


def _variety(text: str) -> float:
    """Return the share of adjacent characters that differ in class: digit, upper case or lower case."""
    classes = [(character.isdigit(), character.isupper()) for character in text[:200]]
    return sum(one != other for one, other in pairwise(classes)) / len(classes)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", name).lower().strip("_")


def _is_password(value: str) -> bool:
    is_a_place = _PLACE.search(value[:LONGEST_PASSWORD]) and not ("/" in value and is_random(value))
    is_text = value.isprintable() and SHORTEST <= len(value) <= (LONGEST_KEY if is_random(value) else LONGEST_PASSWORD)
    return is_text and not is_a_place and value.lower() not in _SETTINGS


def _fits(kind: Kind, value: str) -> bool:
    return _is_password(value) and (kind != "ambiguous" or is_random(value))


def is_an_operand(text: str, start: int) -> bool:
    """Whether the word that starts here is a file or a host to the command that it stands in."""
    return bool(_FILE_OR_HOST_COMES_NEXT.search(text, max(0, start - _LOOK_BACK), start))


def _issued(text: str) -> Iterator[Span]:
    for match in _ISSUED.finditer(text):
        if not (_GOES_ON_AS_A_PLACE.match(text, match.end()) or is_an_operand(text, match.start())):
            yield Span(*match.span())


def _private_keys(text: str) -> Iterator[Span]:
    """Yield each line of a PEM private key's body. Lines are checked singly, so that no other text gets hidden."""
    for header in _PRIVATE_KEY.finditer(text):
        position, is_in_body = header.end(), False
        while line := _KEY_LINE.match(text, position):
            position = line.end()
            if line[1]:
                is_last = is_in_body and "-----END" in text[position : position + 40] and not line[1].islower()
                is_full = len(line[1]) >= 60 and _variety(line[1]) > 0.05
                if not (is_full or (is_last and "/bin/" not in line[1])):
                    break
                is_in_body = True
                yield Span(*line.span(1))


def _introduced(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for hint, pattern in _INTRODUCED:
        for match in pattern.finditer(text) if hint in lowered else ():
            if hint == "://" or _is_password(match[1]):
                yield Span(*match.span(1))
    if "://" in text:  # a token in place of a user's name
        yield from (Span(*each.span(1)) for each in re.finditer(r"://([\w-]{16,}+)[:@]", text) if _is_user(text, each))
    for match in _SCHEME.finditer(text):
        is_a_header = "authorization" in text[max(0, match.start() - 20) : match.start()].lower()
        value = match[1].rstrip(".")
        is_whole = match.start() == 0 and match.end() == len(text) and not value.isalpha()
        if _fits("key" if is_a_header or is_whole else "ambiguous", value):
            yield Span(match.start(1), match.start(1) + len(value))


def _is_user(text: str, match: re.Match[str]) -> bool:
    return bool(_ISSUED.fullmatch(match[1]) and re.match(r"(:[\w-]*)?@", text[match.end(1) : match.end(1) + 80]))


def _assigned(text: str) -> Iterator[Span]:
    taken_until = 0
    for match in _ASSIGNED.finditer(text):
        (start, end), name_end = match.span("value"), match.start("sign")
        backwards = _NAME_BACKWARDS.match(text[max(0, name_end - 80) : name_end][::-1])
        name = backwards[0][::-1] if backwards else ""
        if start < taken_until or (match["sign"] == " " and not name.startswith("--")):
            continue
        kind, value = kind_of(name), match["value"]
        if not (kind and _fits(kind, value) and _is_a_literal(text, match, name)):
            continue
        if name.startswith("--") or not is_an_operand(text, name_end - len(name)):
            taken_until = end
            yield Span(start, end, "" if name.startswith("--") else name.lstrip("-"))


def _is_a_literal(text: str, match: re.Match[str], name: str) -> bool:
    """Whether an assigned value is not code, prose, or the next word of a command."""
    value, sign, after = match["value"], match["sign"], text[match.end("value") : match.end("value") + 1]
    if after in ("(", "[", ":") or (sign in ("= ", "=\t") and not match["quote"]):
        return False
    if match["quote"]:
        return sign == "=" or after != " "
    if not re.fullmatch(r"[A-Za-z_][A-Za-z_.]*", value) or is_random(value) or name.startswith("--"):
        return True
    if sign == "=":
        return after not in (",", ")") and (name.isupper() or value.isalpha())
    return ":" in sign and after in ("", "\n", "\r") and value.isalpha() and value.islower() and len(value) > 5
