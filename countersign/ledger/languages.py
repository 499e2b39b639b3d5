"""Which language each person reads. With one language in the policy, nobody is looked up."""

from contextlib import suppress

from countersign.db.job import TryLater
from countersign.ledger.conversation_ids import is_public
from countersign.ledger.ledger import Ledger
from countersign.ledger.people import is_person
from countersign.text.i18n import Reader


def shared_reader(ledger: Ledger) -> Reader:
    """The reader for shared places. It is English until a policy has been adopted."""
    return ledger.policy.reader() if hasattr(ledger, "policy") else Reader()


def known_reader(ledger: Ledger, user: str) -> Reader:
    """A person's reader, from what the directory already knows. It never calls Slack."""
    person = ledger.directory.recall(user)
    return ledger.policy.reader(person.locale if person else None)


async def find_reader(ledger: Ledger, place: str) -> Reader:
    """The reader for a person or a shared place. Slack is asked only about someone whose locale was never read."""
    if ledger.policy.is_multilingual and is_person(place):
        person = ledger.directory.recall(place)
        if person is None or person.locale is None:
            with suppress(TryLater):  # the shared language is better than no message
                await ledger.directory.members(place)
    return known_reader(ledger, place)


async def reader_of_conversation(ledger: Ledger, conversation: str) -> Reader:
    """The requester's reader in a DM, and the shared one in a channel's thread."""
    if ledger.policy.is_multilingual and not is_public(conversation):
        query = "SELECT requester FROM conversations WHERE id = %(id)s"
        for row in await ledger.database.rows(query, {"id": conversation}):
            return await find_reader(ledger, row["requester"])
    return ledger.policy.reader()
