"""The forms that a card's buttons open."""

from approvals.action import Action
from bot.blocks import Block, context, modal, plain, rich, rich_text, section, spans
from bot.cards import Schema
from bot.fields import argument_pages
from bot.forms import form_blocks
from config.words import say

WORDS = "words"  # the block and action id of a reason or an answer


def edit_modal(action: Action, schema: Schema, value: str) -> Block:
    form = form_blocks(schema, action.arguments, locked=action.shown.locked, secret=action.shown.secret)
    note = context(say("Saving counts as your approval, and cancels any given before. The policy judges it afresh."))
    return modal(
        say("Edit {ref}", ref=action.ref),
        [_title(action), *form, note],
        "edit",
        value,
        say("Save and approve"),
        say("Cancel"),
    )


def reject_modal(action: Action, value: str) -> Block:
    reason = _words(say("Reason"), say("The requester and the agent will read this."))
    return modal(
        say("Reject {ref}", ref=action.ref), [_title(action), reason], "reject", value, say("Reject"), say("Cancel")
    )


def respond_modal(action: Action, value: str) -> Block:
    answer = _words(say("Answer"), say("The tool will not run. Answer in its place, or point the agent to another."))
    return modal(
        say("Respond to {ref}", ref=action.ref), [_title(action), answer], "respond", value, say("Send"), say("Cancel")
    )


def reading_modal(action: Action, schema: Schema, value: str, page: int) -> Block | None:
    """One page of the arguments in full. None past the last."""
    pages = argument_pages(schema, action.arguments, secret=action.shown.secret)
    if page >= len(pages):
        return None
    blocks = [_title(action), *pages[page]]
    if len(pages) > 1:
        blocks.append(context(say("Page {page} of {pages}", page=page + 1, pages=len(pages))))
    submit = say("Approve") if page == len(pages) - 1 else say("Next")
    return modal(say("Approve {ref}", ref=action.ref), blocks, "read_first", f"{value}:{page}", submit, say("Cancel"))


def message_modal(text: str) -> Block:
    return modal("Countersign", [section(text)], close=say("Close"))


def _title(action: Action) -> Block:
    return rich_text(rich("section", spans(action.title, bold=True)))


def _words(label: str, hint: str) -> Block:
    element = {"type": "plain_text_input", "action_id": WORDS, "multiline": True, "max_length": 1500}
    return {"type": "input", "block_id": WORDS, "label": plain(label), "hint": plain(hint), "element": element}
