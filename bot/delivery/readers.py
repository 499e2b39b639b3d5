"""Renders a message for each place that it goes to: a DM in its person's language, a channel in the shared one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Self, TypeVar

from countersign.ledger.action import Action
from countersign.ledger.conversation_ids import is_public, thread_of
from countersign.ledger.languages import find_reader
from countersign.ledger.ledger import Ledger
from countersign.ledger.sent_messages import Post
from countersign.text.i18n import Reader, reading_as

T = TypeVar("T")


class Readers:
    """The reader of each place. A place is a person's id, their DM's id, or a channel."""

    def __init__(self, shared: Reader, by_place: dict[str, Reader]) -> None:
        self._shared = shared
        self._by_place = by_place

    @classmethod
    async def of(cls, ledger: Ledger, places: Iterable[str]) -> Self:
        found = {place: await find_reader(ledger, place) for place in places} if ledger.policy.is_multilingual else {}
        return cls(ledger.policy.reader(), found)

    @classmethod
    async def of_request(cls, ledger: Ledger, action: Action, others: Iterable[str]) -> Self:
        """Find the readers for a request: everyone who gets its card or a notice, and the DM in which it was made."""
        told = [user for notice in action.delivery.notices for user in notice.people or ()]
        readers = await cls.of(ledger, {*action.delivery.places, *told, *others})
        if action.conversation and not is_public(action.conversation):
            readers.add(thread_of(action.conversation)[0], await find_reader(ledger, action.requester))
        return readers

    def add(self, place: str, reader: Reader) -> None:
        self._by_place[place] = reader

    def add_dms(self, posts: Mapping[str, Post]) -> None:
        """Give each DM channel that holds a card its person's reader, since replies under a card go to the DM's id."""
        for place, reader in list(self._by_place.items()):
            if post := posts.get(f"card:{place}"):
                self._by_place[post.channel] = reader

    def at(self, place: str) -> Reader:
        return self._by_place.get(place, self._shared)

    def renderer(self, draw: Callable[..., T], *arguments: object) -> Callable[[str], T]:
        """Return a function from a place to `draw(*arguments)` for its reader. It draws once for each language."""
        drawn: dict[str, T] = {}

        def render(place: str) -> T:
            reader = self.at(place)
            if reader.language not in drawn:
                with reading_as(reader):
                    drawn[reader.language] = draw(*arguments)
            return drawn[reader.language]

        return render
