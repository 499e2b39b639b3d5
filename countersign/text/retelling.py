"""Translation, at the time of showing, of what was written down earlier: diagnoses, and the codes of the record.

Commands, logs, the API and models read those in English, and rows of every release hold them so. The English is
therefore the code. It is looked up a sentence at a time, and one that no catalog has is shown as it stands.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise
from string import Formatter

from countersign.text.i18n import LANGUAGES, catalog, language
from countersign.text.i18n import word_for as word_for

LONGEST_SENTENCE = 600  # a longer one is not ours, and would be slow to match
FEWEST_WORDS_OF_OURS = 4  # "Done" could be a tool's word too

_SENTENCE = re.compile(r'(?=\S)(?:`[^`\n]*`|"[^"\n]*"|.)*?(?:(?<! )[.?](?=\s|$)|$)', re.MULTILINE)
_PLACE = re.compile(r"\{(\d)(:retold)?\}")


@dataclass(frozen=True)
class _Phrase:
    words: tuple[str, ...]  # what stands around its values
    translation: str  # {0} is the first value as it is. {0:retold} is for a value that is a phrase itself

    def values_in(self, text: str) -> tuple[str, ...] | None:
        if not all(word in text for word in self.words):
            return None
        pattern = re.escape(self.words[0])
        for before, after in pairwise(self.words):
            pattern += ("([^`]*)" if before.endswith("`") and after.startswith("`") else "(.*?)") + re.escape(after)
        found = re.fullmatch(pattern, text)
        return found.groups() if found else None

    def filled(self, values: tuple[str, ...], into: str) -> str:
        def value(place: re.Match[str]) -> str:
            return _translated(values[int(place[1])], into) if place[2] else values[int(place[1])]

        return _PLACE.sub(value, self.translation)


def retold(text: str) -> str:
    """A diagnosis or a stored reason, in the policy's language. Never pass what a person wrote."""
    return _SENTENCE.sub(lambda sentence: _translated(sentence[0], language()), text)


def retold_if_ours(text: str) -> str:
    """For a text that may as well be a tool's own, which is left alone."""
    found = filter(None, (_phrase_of(sentence, language()) for sentence in sentences(text[: 4 * LONGEST_SENTENCE])))
    is_ours = any(not values or len(" ".join(phrase.words).split()) >= FEWEST_WORDS_OF_OURS for phrase, values in found)
    return retold(text) if is_ours else text


def diagnoses(into: str) -> dict[str, str]:
    file = files("countersign.text").joinpath("languages", f"{into}.diagnoses.json")
    return {} if into == "en" else json.loads(file.read_text(encoding="utf-8"))


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def _translated(sentence: str, into: str) -> str:
    if not (found := _phrase_of(sentence, into)):
        return sentence
    phrase, values = found
    return phrase.filled(values, into) + "." * sentence.endswith(".")


def _phrase_of(sentence: str, into: str) -> tuple[_Phrase, tuple[str, ...]] | None:
    for phrase in _phrases(into) if len(sentence) <= LONGEST_SENTENCE else ():
        if (values := phrase.values_in(sentence.removesuffix("."))) is not None:
            return phrase, values
    return None


@cache
def _phrases(into: str) -> list[_Phrase]:
    """The most particular first. What `say` wrote is among them, since the language may have changed since."""
    phrases = [_Phrase(tuple(english.split("{}")), own) for english, own in diagnoses(into).items()]
    for english in {english for each in LANGUAGES for english in catalog(each)}:
        if len(english.split()) >= FEWEST_WORDS_OF_OURS and len(sentences(english)) == 1:
            now = catalog(into).get(english, english)
            phrases += [_as_phrase(catalog(each).get(english, english), now) for each in LANGUAGES if each != into]
    # One that starts with a value comes last, or that value would swallow a heading such as "`condition`: ".
    return sorted(phrases, key=lambda phrase: (not phrase.words[0], -len("".join(phrase.words)), phrase.translation))


def _as_phrase(was: str, now: str) -> _Phrase:
    """From two texts of `say`, whose values have names."""
    names = [name for _, name, _, _ in Formatter().parse(was) if name]
    words = re.split(r"\{\w+(?::[^{}]*)?\}", was.removesuffix("."))
    numbered = re.sub(r"\{(\w+)(?::[^{}]*)?\}", lambda value: f"{{{names.index(value[1])}}}", now.removesuffix("."))
    return _Phrase(tuple(words), numbered)
