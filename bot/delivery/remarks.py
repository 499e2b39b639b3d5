"""The messages that tell people of a question, an answer or a note, since an updated card notifies nobody."""

from collections.abc import Iterator, Mapping, Sequence

from bot.delivery.readers import Readers
from bot.delivery.sender import Message
from bot.views.remarks import news_message, question_message
from countersign.ledger.action import Action
from countersign.ledger.sent_messages import Post


def remark_messages(
    action: Action, requester: Sequence[tuple[str, str | None]], posted: Mapping[str, Post], readers: Readers
) -> Iterator[Message]:
    for remark in action.approval.remarks:
        # This format is frozen: the key is stored with the post, and in the metadata of the message in Slack.
        name = f"{remark.kind}-{remark.number}-{remark.at.timestamp():.0f}"
        if remark.kind == "question":
            question = readers.renderer(question_message, action, remark)
            is_moot = remark not in action.open_questions
            for place, thread_ts in requester:
                yield Message(f"{name}:{place}", place, *question(place), thread_ts, is_live=True, is_moot=is_moot)
        news = readers.renderer(news_message, action, remark)
        for place in remark.told_at:
            card = posted.get(f"card:{place}")
            if place in action.delivery.places and card and card.ts and not card.error:
                # Keyed as a notice, so that it is deleted when that copy is closed.
                yield Message(f"notice:{name}:{card.channel}", card.channel, *news(place), card.ts)
