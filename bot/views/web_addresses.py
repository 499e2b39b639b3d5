"""Where a web address in running text ends, and whether it may be a link."""

import re
import unicodedata

from bot.views.blocks import is_web_address

_ORIGIN = re.compile(r"https?://(?:[\w-]+(?:\.[\w-]+)*|\[[\da-f:]+\])(?::\d+)?", re.ASCII | re.IGNORECASE)
# Text that can disguise the real host: a user name, a backslash, or a label in another script.
_MORE_HOST = re.compile(r"[^/?#\s,()]*@|\\|\.?[^\W가-힣]|[^/?#\s,()]*\.[A-Za-z]|\.[가-힣]|:[^\s가-힣]")
_NEXT_ADDRESS = re.compile(r"(?<=[,;가-힣])https?://", re.IGNORECASE)
_BRACKETS = {")": "(", "]": "[", "}": "{"}
_PUNCTUATION = ".,;:!?'~"

_LONG_PARTICLES = "에서|에게|으로|부터|까지|처럼|입니다|입니까|이에요|예요|이며|이고|이라는|이라고|였습니다|이었습니다"
_PARTICLES = f"{_LONG_PARTICLES}|이랑|이나|이다|이야|인데요?|라는|라고|보다|[은는이가을를에의와과로도만나랑요]"
_AFTER_OTHER_SCRIPT = re.compile(
    rf"(?<=[A-Za-z0-9)\]/_-])(?:(?:{_PARTICLES}){{1,3}}|(?:{_LONG_PARTICLES}|[을를])[가-힣]+)\Z"
)
_AFTER_KOREAN = re.compile(rf"(?<=[가-힣])(?:(?:{_LONG_PARTICLES})[는도만의]?|에[는도]|를)\Z")


def address_at_start(word: str, following: str) -> str:
    """The address that `word` starts with, without a closing bracket, punctuation or Korean particle after it.

    `word` holds no space, and `following` is the text after it. An address whose host is in doubt is returned uncut.
    """
    word = _NEXT_ADDRESS.split(word, maxsplit=1)[0]
    origin = _ORIGIN.match(word)
    if not origin:
        return word
    rest = word[origin.end() :]
    if not rest.startswith(("/", "?", "#")):
        return word if _MORE_HOST.match(rest) or not rest[:1].isprintable() else origin[0]
    address = word[: origin.end() + _path_length(rest)].rstrip(_PUNCTUATION)
    return _without_particle(address, word[len(address) :] + following).rstrip(_PUNCTUATION)


def is_linkable(address: str) -> bool:
    """Whether a browser would go to the host that a person reads in the address."""
    origin = _ORIGIN.match(address)
    return bool(origin and address[origin.end() :][:1] in ("", "/", "?", "#") and is_web_address(address))


def _path_length(path: str) -> int:
    """How far a path runs: to a bracket without its partner, or to punctuation or an emoji from outside ASCII."""
    opened: list[int] = []
    end = len(path)
    for index, character in enumerate(path):
        if character in _BRACKETS.values():
            opened.append(index)
        elif character in _BRACKETS and opened and path[opened[-1]] == _BRACKETS[character]:
            opened.pop()
        elif character in _BRACKETS or _ends_a_path(character):
            end = index
            break
    return opened[0] if opened else end


def _ends_a_path(character: str) -> bool:
    # A middle dot or an en dash is common inside the title of a page.
    return not character.isascii() and character not in "·・\u2013" and unicodedata.category(character)[0] in "PS"


def _without_particle(address: str, following: str) -> str:
    """Remove a Korean particle from the end of an address.

    After a Korean word, a syllable that also ends many nouns (휴가, 회의, 경로) is kept.
    """
    if particle := _AFTER_OTHER_SCRIPT.search(address) or _AFTER_KOREAN.search(address):
        return address[: particle.start()]
    if re.search(r"[가-힣][은을는에]\Z", address) and re.match(r",? \S", following):
        has_final_consonant = (ord(address[-2]) - ord("가")) % 28 != 0
        if address[-1] == "에" or has_final_consonant == (address[-1] in "은을"):
            return address[:-1]
    return address
