"""Translation of the bot's own text. All that it says to people passes through `say`, in the policy's language."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

LANGUAGES = ("en", "ko")

_in_force = "en"


def set_language(language: str) -> None:
    """For the whole process, which has one policy."""
    global _in_force
    catalog(language)  # an unknown one fails here, and not at the next word
    _in_force = language


def language() -> str:
    return _in_force


@cache
def catalog(language: str, part: str = "") -> Mapping[str, str]:
    """English has none: it is the text in the code."""
    if language == "en":
        return {}
    file = files("countersign.text").joinpath("languages", f"{language}.{part}.json" if part else f"{language}.json")
    translations: dict[str, str] = json.loads(file.read_text(encoding="utf-8"))
    return translations


def say(text: str, /, **values: object) -> str:
    return catalog(_in_force).get(text, text).format(**values)
