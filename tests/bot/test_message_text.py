"""Reading a message's blocks and attachments. The messages are made up, in the shapes that Slack sends."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.listeners.message_text import read_message
from countersign.text.tables import cells_of, tables_in

BOT = re.compile("<@U0BOT> ?")
UNKNOWN = "[Not read: a part of a kind that I do not know]"


def text(words, kind="text"):
    return {"type": kind, "text": words}


def part(kind, *elements, **details):
    return {"type": f"rich_text_{kind}", "elements": list(elements), **details}


def rich(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def table(*rows):
    return {"type": "table", "rows": list(rows)}


SECTION = {"type": "section", "text": text("Disk &gt; 90%", "mrkdwn")}
TYPED = rich(
    part("section", {"type": "user", "user_id": "U0BOT"}, text(" 환불은 A&B\n")),
    part("list", part("section", {"type": "link", "url": "https://x.example/?a=1&b=2"}), style="ordered"),
)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            {"text": "<@U0BOT> *환불*은 A&amp;B\n1. <https://x.example/?a=1&amp;b=2>", "blocks": [TYPED]},
            "*환불*은 A&B\n1. https://x.example/?a=1&b=2",
        ),
        ({"blocks": [TYPED]}, "환불은 A&B\n1. https://x.example/?a=1&b=2"),
        ({"text": "Refund 6000", "blocks": [rich(part("quote", text("C002")))]}, "Refund 6000\n> C002"),
        ({"text": "Disk", "blocks": [SECTION]}, "Disk > 90%"),
        ({"text": "New alert", "blocks": [SECTION]}, "New alert\nDisk > 90%"),
        (
            {"blocks": [table([rich(part("section", text("a"))), None, {"type": "raw_number", "value": 0}])]},
            "| a |  | 0 |",
        ),
        ({"blocks": [table([text("a", "raw_text")]), table([text("b", "raw_text")])]}, "| a |\n\n\n| b |"),
        (
            {
                "attachments": [
                    {"title": "Down", "title_link": "https://x.example", "fields": [{"title": "N", "value": 0}]}
                ]
            },
            "Down (https://x.example)\nN: 0",
        ),
        ({"attachments": [{"fallback": "Only this"}]}, "Only this"),
        ({"text": "See", "attachments": [{"from_url": "https://x.example", "text": "A preview"}]}, "See"),
        (
            {
                "attachments": [
                    {"is_share": True, "blocks": [SECTION], "message_blocks": [{"message": {"blocks": [SECTION]}}]}
                ]
            },
            "Forwarded:\n> Disk > 90%",
        ),
        ({"attachments": [{"is_share": True}]}, "Forwarded:\n> [Not read: a forwarded message]"),
        ({"text": "Hi", "blocks": [{"type": "hologram"}, table(7)]}, f"Hi\n{UNKNOWN}\n{UNKNOWN}"),
    ],
)
def test_each_part_is_read_once(message, expected):
    read = read_message(message, BOT)
    assert read.text == expected and bool(read.unread) == ("[Not read" in expected)


@given(st.lists(st.lists(st.text("a1 |\\\n>가", max_size=5), max_size=4), max_size=4))
def test_masking_finds_each_cell_in_its_column(rows):
    read = read_message({"blocks": [table(*([text(cell, "raw_text") for cell in row] for row in rows))]}, BOT)
    found = [[cell.replace("\\|", "|") for cell in row] for each in tables_in(read.text) for row in each]
    assert found == list(filter(None, map(cells_of, rows)))
