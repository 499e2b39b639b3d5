"""Names for the people, channels and groups that a message mentions.

A message is stored with Slack's ids, so that its ack waits for no look-up. It gets its names when it is read.
"""

import asyncio
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from countersign.db.job import TryLater
from countersign.ledger.people import Directory
from countersign.timings import Timings

MOST_LOOKED_UP = 25  # more would eat into the rate limit that clicks need
LONGEST_NAME = 80

_MENTION = re.compile(r"<(@|#|!subteam\^)([A-Z0-9]{2,30})>")


@dataclass(frozen=True)
class Mentioned:
    name: str
    email: str = ""


async def look_up(directory: Directory, text: str, writer: str, timings: Timings | None = None) -> dict[str, Mentioned]:
    """Look up the names of what the text mentions, by id. Any that Slack does not return in time is left out."""
    found: dict[str, Mentioned] = {}
    if not (kinds := {id: kind for kind, id in _MENTION.findall(text)}):
        return found

    async def find(id: str) -> None:
        with suppress(TryLater):
            if kinds[id] == "@":
                person = await directory.person(id)
                name, email = person.name, person.email
            else:
                name = await (directory.channel_name(id, writer) if kinds[id] == "#" else directory.group_handle(id))
                email = ""
            if name := _as_a_name(name):
                found[id] = Mentioned(name, email)

    with suppress(TimeoutError):
        async with asyncio.timeout((timings or Timings()).mention_lookup_timeout):
            await asyncio.gather(*map(find, list(kinds)[:MOST_LOOKED_UP]))
    return {id: found[id] for id in kinds if id in found}


def with_names(text: str, known: Mapping[str, Mentioned]) -> str:
    """Replace each mention with its name, or with its id if the name is unknown.

    A name with a space is quoted. If two have the same name, each is followed by its id.
    """
    uses = Counter((id[0], each.name) for id, each in known.items())

    def name_of(mention: re.Match[str]) -> str:
        sign, id = "#" if mention[1] == "#" else "@", mention[2]
        if id not in known:
            return sign + id
        name = known[id].name
        return sign + (f'"{name}"' if " " in name else name) + (f" ({id})" if uses[id[0], name] > 1 else "")

    return _MENTION.sub(name_of, text)


async def named(directory: Directory, text: str, writer: str) -> str:
    return with_names(text, await look_up(directory, text, writer))


def _as_a_name(name: str) -> str:
    """Sanitize a name, since anyone can choose their own.

    It removes every character that could end a line, a quotation or a table's cell.
    """
    kept = (each if unicodedata.category(each)[0] in "LMN" or each in "._-'’,()/&·" else " " for each in name)
    return " ".join("".join(kept).split())[:LONGEST_NAME]
