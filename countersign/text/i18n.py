"""Translation of the bot's own text. All that it says to people passes through `say`, in the policy's language."""

import json
from importlib.resources import files

_translations: dict[str, str] = {}


def set_language(language: str) -> None:
    """Load a language's catalog for the whole process, which has one policy. English is the text in the code."""
    global _translations
    catalog = files("countersign.text").joinpath("languages", f"{language}.json")
    _translations = {} if language == "en" else json.loads(catalog.read_text(encoding="utf-8"))


def say(text: str, /, **values: object) -> str:
    return _translations.get(text, text).format(**values)
