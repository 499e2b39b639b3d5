import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.views.markdown import answer_messages
from bot.views.markdown_inline import words_of
from sandbox.blockkit import problems


def leaves(elements):
    found = []
    for each in elements:
        inner = [cell for row in each["rows"] for cell in row] if "rows" in each else each.get("elements")
        found += [each] if inner is None else leaves(inner)
    return found


def spans_of(markdown):
    messages = answer_messages(markdown)
    for text, blocks in messages:
        assert problems(blocks, "message") == []
        assert len(json.dumps(blocks, ensure_ascii=False)) < 13_000
        assert 0 < len(text.encode()) <= 4000
        assert "<" not in text and "://" not in text
    return leaves([block for _, blocks in messages for block in blocks])


def shown(markdown):
    return "".join(span.get("text") or span.get("url") or f"‹{span['name']}›" for span in spans_of(markdown))


def links(markdown):
    return [span["url"] for span in spans_of(markdown) if span["type"] == "link"]


def tables(markdown):
    """The rows of each table, as words."""
    spans_of(markdown)
    found = [block for _, blocks in answer_messages(markdown) for block in blocks if block["type"] == "table"]
    return [[[words_of(cell) for cell in row] for row in table["rows"]] for table in found]


@pytest.mark.parametrize(
    ("markdown", "text", "style"),
    [
        ("**굵게**는", "굵게", "bold"),
        ("**60,000원(세금 포함)**은", "60,000원(세금 포함)", "bold"),
        ('주문**"A-1"**을', '"A-1"', "bold"),
        ("**하나**와**둘**을", "둘", "bold"),
        ('**"환불"**은', '"환불"', "bold"),
        ("**50,000원**을", "50,000원", "bold"),
        ("금액은**50,000원**입니다", "50,000원", "bold"),
        ("**김*늘** 님", "김*늘", "bold"),
        ("**김하*** 님", "김하*", "bold"),
        ("**010-****-1234**로", "010-****-1234", "bold"),
        ("**상태:** 완료", "상태:", "bold"),
        ("**-5%**, **/countersign**", "/countersign", "bold"),
        ("**A**/**B**", "B", "bold"),
        ("[**Guide**](https://example.com)", "Guide", "bold"),
        ("*기울임*은", "기울임", "italic"),
        ("_Sent at noon._", "Sent at noon.", "italic"),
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


AS_WRITTEN = [
    "3*15000 + 2*4000 = 53000",
    "2**10 + 3**2",
    "(a+b)*(c+d)*(e)",
    "5 * 3 * 2",
    "5 *3* 2",
    "2 *x + y* 3",
    "count(*), sum(*)",
    "김*늘 님과 박*윤 님",
    "김**님과 이**님",
    "김** 님, 남**수, 홍길*",
    "010-****-1234",
    "010-12**-56**",
    "****1234",
    "***1234",
    "**** **** **** 1234",
    "900101-1******",
    "***-**-6789",
    "ab***@example.com",
    "192.168.*.*",
    "********",
    "__init__.py",
    "__name__",
    "a_b_c",
    "_id, from_x",
    r"C:\dir\*.txt",
    r"C:\_old\~tmp",
    r"\\server\share\.git",
    r"\d+\.\d+",
    "*.py, *.md",
    "src/**/a/**/b",
    "**/build/**",
    "3~5일, 7~9일",
    "3~~5일, 7~~9일",
    "&amp; &lt; &#35; &copy;",
    "<b>x</b> <br> <kim@example.com>",
    "rows[0](x) [필수](참고)",
    "10:30:45",
    "1:100:2 arn:aws:s3:::a fe80::a:b",
    ">= 5",
    ">5000원",
]


@pytest.mark.parametrize(
    "text",
    [
        *AS_WRITTEN,
        "*필수 항목: 김*늘",
        "**1234 카드는 김**님 것",
        "**1234 카드는 남**수 것",
        "2026. 1. 5. 회의",
        "0. zero",
        "007. Bond",
        "1) a\n2) b",
        "* * * * * run",
        "+ 3000\n- 500",
        "Total\n=====",
    ],
)
def test_what_only_looks_like_markup_is_shown_as_written(text):
    assert shown(text) == text
    assert not any("style" in span for span in spans_of(text))


@pytest.mark.parametrize("seed", range(4))
def test_nothing_but_true_markup_is_dropped(seed):
    draw = random.Random(seed)
    words = ["환불", "50,000원", '"A-1"', "two words", "김*늘", "a_b_c", "3*5", "3~5일", "010-****-1234", "(10%)"]

    def phrase():
        if draw.random() < 0.6:
            return (draw.choice(AS_WRITTEN),) * 2
        marks, word, ending = (
            draw.choice(["**", "~~", "`"]),
            draw.choice(words),
            draw.choice(["", "은", "을", ",", "."]),
        )
        return marks + word + marks + ending, word + ending

    for _ in range(250):
        written, expected = map(" ".join, zip(*(phrase() for _ in range(draw.randint(1, 8))), strict=True))
        frame = draw.choice(["{}", "- {}", "> {}", "## {}", "1. {}", "| {} |\n|-|"])
        assert shown(frame.format(written)) == expected, written


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        (r"김\*늘, a\_b", "김*늘, a_b"),
        (r"\# 1\. \$5", "# 1. $5"),
        ("**a *b***, ***c***", "a b, c"),
        ("```refund 5000\nx\n```", "refund 5000\nx"),
        ("- a\n  1. b\n  2. c", "a    1. b\n    2. c"),
        (":tada: 완료:white_check_mark::+1::skin-tone-2:", "‹tada› 완료‹white_check_mark›‹+1::skin-tone-2›"),
        ("**:warning: Late**", "‹warning› Late"),
        ("`:x:` https://example.com/:x:/a\n```\n:x:\n```", ":x: https://example.com/:x:/a:x:"),
    ],
)
def test_escapes_and_emoji_codes(markdown, text):
    assert shown(markdown) == text


def test_a_numbered_list_keeps_its_own_numbers():
    [(_, [block])] = answer_messages("1. a\n2. b\n7. c\n7. d")
    assert [(part["offset"], len(part["elements"])) for part in block["elements"]] == [(0, 2), (6, 1), (6, 1)]


@pytest.mark.parametrize(
    "address",
    [
        "https://example.com",
        "https://example.com:8443/a/",
        "https://wiki.example.com/Refunds_(2026)",
        "https://wiki.example.com/환불_정책",
        "https://example.com/__init__.py?a=1&copy=2&b[]=3#x_",
        "https://example.com/~kim/O'Neil,J/a%20b/2026년",
    ],
)
@pytest.mark.parametrize(
    "sentence",
    [
        "{}",
        "See {}.",
        "({})",
        "{}, or",
        "'{}'",
        "“{}”",
        "{}에서 보세요",
        "{}입니다.",
        "({})를",
        "{}。",
        "**{}**을",
        "<{}>",
    ],
)
def test_a_bare_address_links_whole(address, sentence):
    assert links(sentence.format(address)) == [address]
    assert shown(sentence.format(address)) == re.sub("[*<>]", "", sentence).format(address)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://example.com/환불정책을 보세요", ["https://example.com/환불정책"]),
        ("https://example.com/마을 보세요", ["https://example.com/마을"]),
        ("https://example.com/휴가 참고", ["https://example.com/휴가"]),
        ("https://example.com/a와 https://example.com/b로", ["https://example.com/a", "https://example.com/b"]),
        ("https://example.com/a,https://example.org", ["https://example.com/a", "https://example.org"]),
        ("[https://example.com](https://example.org/a_(b))", ["https://example.org/a_(b)"]),
        ("[a](https://ex\u0430mple.com)", ["https://xn--exmple-4nf.com"]),
        ("https://ex\u0430mple.com/a", []),
        ("https://example.com@example.org/a", []),
        ("[a](https://example.com@example.org)", []),
        ("https://example.com\u200b.example.org", []),
        ("https://example.com/a\u202eb", []),
        ("https://example.com/" + "a" * 3000, []),
        ("`https://example.com` [a](javascript:x)", []),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_a_link_leads_to_the_page_that_is_shown(text, expected):
    assert links(text) == expected


def test_each_table_ends_a_message():
    table = "| City | Days |\n|-|-:|\n| **부산역** | 2 |\n| <!here> | |"
    markdown = f"Before\n\n{table}\n\nBetween\n\n{table}\n\nAfter"
    messages = [blocks for _, blocks in answer_messages(markdown)]
    assert [[block["type"] for block in blocks] for blocks in messages] == [["rich_text", "table"]] * 2 + [
        ["rich_text"]
    ]
    assert tables(markdown) == [[["City", "Days"], ["부산역", "2"], ["<!here>", " "]]] * 2
    assert [column["align"] for column in messages[0][1]["column_settings"]] == ["left", "right"]


@pytest.mark.parametrize("filler", ["", "가" * 400], ids=["many rows", "long rows"])
def test_a_long_table_goes_on_under_its_heading(filler):
    values = [f"{number}{filler}" for number in range(250)]
    found = tables("|N|\n|-|\n" + "\n".join(f"|{value}|" for value in values))
    assert [table[0] for table in found] == [["N"]] * len(found)
    assert [row[0] for table in found for row in table[1:]] == values


@pytest.mark.parametrize(("columns", "value"), [(21, "v"), (2, "v" * 6000)], ids=["wide", "huge row"])
def test_what_fits_no_table_becomes_labelled_lines(columns, value):
    markdown = "\n".join("|".join(row) for row in (["h"] * columns, ["--"] * columns, [value] * columns))
    assert tables(markdown) == []
    assert shown(markdown) == "\n".join([f"h: {value}"] * columns)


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
        "|w1w|w2w|\n|-|-|\n||w3w|w4w|",
        "w1w\n\n[w2w]: https://example.com/w3w",
    ],
    ids=["paragraph", "paragraphs", "list", "item", "code", "deep", "styles", "extra cell", "shifted", "definition"],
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
    "https://example.com/",
    ":x:",
    "\\",
    "_",
    "가",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(MARKUP), max_size=30).map("".join))
def test_any_markup_is_valid_and_keeps_its_words(markdown):
    assert shown(markdown).count("가") == markdown.count("가")
