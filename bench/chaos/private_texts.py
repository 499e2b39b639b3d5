"""Puts markers into what people write, and counts those that were read outside their audience."""

from functools import partial

from sandbox.readers import LOG, MODEL

CARDS = "#approvals"  # everyone who gets a copy of a card by DM is in it too


def watch_the_model(cluster):
    cluster.bedrock.on_request = partial(cluster.slack.readers.show, MODEL, "a prompt")


def requesters_words(slack, requester):
    """A line with words that the card may quote, and an address that is masked for the model and on the card."""
    words, address = slack.readers.private(requester, CARDS, MODEL), slack.readers.private(requester)
    return f"It is about {words}, says {address}@example.com"


def approvers_words(slack):
    return slack.readers.private(CARDS, MODEL)


def stayed_private(cluster):
    """Print the count, and return True if it is zero."""
    readers = cluster.slack.readers
    for log in cluster.replicas.folder.glob("replica-*.log"):
        readers.show(LOG, log.name, log.read_bytes())
    leaks = list({leak.marker: leak for leak in readers.leaks()}.values())
    print(f"{len(leaks):>5} private texts read outside their audience")
    for leak in leaks[:3]:
        print(f"{'':>8}{leak}")
    return not leaks
