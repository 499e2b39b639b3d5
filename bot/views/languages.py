"""The buttons that open a channel's card in another of the policy's languages."""

from collections.abc import Sequence

from bot.views.blocks import Block, actions, button
from bot.views.button_value import ButtonValue
from countersign.ledger.action import Action
from countersign.text.i18n import Reader, reading_as, say

ACTION_PREFIX = "read_in_"  # followed by the language
MOST_BLOCKS = 50  # Slack's limit for a message


def with_language_buttons(blocks: list[Block], action: Action, languages: Sequence[str]) -> list[Block]:
    """Add a button for each language but the card's own, which is the first."""
    row = []
    for language in list(dict.fromkeys(languages))[1:]:
        with reading_as(Reader(language)):
            label = say("Read in English")  # each translation names its own language
        row.append(button(label, ACTION_PREFIX + language, str(ButtonValue.of(action))))
    return [*blocks, actions(*row)] if row and len(blocks) < MOST_BLOCKS else blocks
