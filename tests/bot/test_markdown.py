import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.views.markdown import answer_messages
from sandbox.blockkit import problems


def leaves(elements):
    return [leaf for each in elements for leaf in (leaves(each["elements"]) if "elements" in each else [each])]


def spans_of(markdown):
    messages = answer_messages(markdown)
    for text, blocks in messages:
        assert problems(blocks, "message") == []
        assert len(json.dumps(blocks, ensure_ascii=False)) < 13_000
        assert 0 < len(text.encode()) <= 4000
        assert "<" not in text and "://" not in text
    return leaves([block for _, blocks in messages for block in blocks])


def shown(markdown):
    return "".join(span.get("text") or span["url"] for span in spans_of(markdown))


@pytest.mark.parametrize(
    ("markdown", "text", "style"),
    [
        ("**굵게**는", "굵게", "bold"),
        ("**60,000원(세금 포함)**은", "60,000원(세금 포함)", "bold"),
        ('주문**"A-1"**을', '"A-1"', "bold"),
        ("**하나**와**둘**을", "둘", "bold"),
        ("## Trip", "Trip", "bold"),
        ("a *b* c", "b", "italic"),
        ("~~50%~~는", "50%", "strike"),
        ("run `a_b`", "a_b", "code"),
    ],
)
def test_styles(markdown, text, style):
    assert {"type": "text", "text": text, "style": {style: True}} in spans_of(markdown)


def test_structure():
    [(_, [block])] = answer_messages("One\n\nTwo\n\n3. a\n4. b\n   - c\n5. d\n\n> quote\n\n```\ncode\n```")
    assert [
        (part["type"].removeprefix("rich_text_"), part.get("indent"), part.get("offset")) for part in block["elements"]
    ] == [
        ("section", None, None),
        ("list", 0, 2),
        ("list", 1, None),
        ("list", 0, 4),
        ("quote", None, None),
        ("preformatted", None, None),
    ]


def test_a_table_is_aligned_for_wide_characters():
    assert shown("| City | Days |\n|-|-|\n| 부산역 | 2 |") == "City    Days\n------  ----\n부산역  2"


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("<!here> <@U1> @channel", "<!here> <@U1> @channel"),
        ("[https://example.com](https://example.org)", "https://example.com (https://example.org)"),
        ("![chart](https://example.com/c.png)", "chart (https://example.com/c.png)"),
        ("See https://example.com/a.", "See https://example.com/a."),
        ("3~5일, 7~9일", "3~5일, 7~9일"),
    ],
)
def test_nothing_pings_and_links_show_their_target(markdown, text):
    assert shown(markdown) == text
    assert all(span["type"] == "text" or span.keys() == {"type", "url"} for span in spans_of(markdown))


WORDS = [f"w{number}w" for number in range(5000)]


@pytest.mark.parametrize(
    "markdown",
    [
        " ".join(WORDS),
        "\n\n".join(WORDS[:900]),
        "\n".join(f"1. **{word}**" for word in WORDS[:900]),
        "- " + " ".join(WORDS),
        "```\n" + "\n".join(WORDS),
        "w1w\n\n" + "> " * 60 + "w2w",
        "w1w " + "*a " * 2000 + "w2w" + " b*" * 2000,
        "|w1w|\n|-|\n|w2w|w3w|",
        "w1w\n\n[w2w]: https://example.com/w3w",
    ],
    ids=["paragraph", "paragraphs", "list", "item", "code", "deep", "deep styles", "extra cell", "definition"],
)
def test_nothing_is_dropped(markdown):
    assert re.findall(r"w\d+w", shown(markdown)) == re.findall(r"w\d+w", markdown)


def test_a_blank_answer_is_no_message():
    assert answer_messages(" \n") == []


MARKUP = [
    "*",
    "**",
    "~~",
    "`",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "|",
    "|-|",
    "  ",
    "[",
    "](",
    ")",
    "<!here>",
    "가",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(MARKUP), max_size=30).map("".join))
def test_any_markup_is_valid_and_keeps_its_words(markdown):
    assert shown(markdown).count("가") + shown(markdown).count("%EA%B0%80") == markdown.count("가")
