"""What a document's text is, and which of a table's cells are masked. All the data is made up."""

from datetime import date, datetime, time, timedelta

import pytest

from agent.documents.document import Unreadable
from agent.documents.reader import read_document
from agent.documents.worker import OLE_FILE, read
from agent.documents.xlsx import spelt
from countersign.masking.detector import Detector
from countersign.settings.agent_file import Guards
from tests.harness.documents import SCAN, docx, paragraph, pdf, table, with_replaced, xlsx, zipped


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (datetime(2026, 2, 1), "dd/mm/yyyy", "2026-02-01"),  # noqa: DTZ001
        (datetime(2026, 2, 1, 9, 30), "m/d/yy h:mm", "2026-02-01 09:30:00"),  # noqa: DTZ001
        (time(9, 30), "h:mm", "09:30:00"),
        (timedelta(hours=26, minutes=5), "[h]:mm", "26:05:00"),
        (True, "General", "TRUE"),
        ("00123", "@", "00123"),
        (123, "00000", "00123"),
        (1234567, "00000", "1234567"),
        (0, "00000", "00000"),
        (0, "#", "0"),
        (1023456789, r"000\-0000\-0000", "010-2345-6789"),
        (1023456789, "0##-####-####", "010-2345-6789"),
        (2125550123, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(212) 555-0123"),
        (5550123, r"[<=9999999]###\-####;\(###\)\ ###\-####", "555-0123"),
        (42, '"C"000', "C042"),
        (42, r'000"-KR"', "042-KR"),
        (0.1 + 0.2, "General", "0.3"),
        (19.995, "0.00", "19.995"),
        (2.5, "0", "2.5"),
        (4.11111111111111e15, "General", "4111111111111110"),
        (1e-7, "0.00E+00", "0.0000001"),
        (0.125, "0.0%", "12.5%"),
        (1.0, "0%", "100%"),
        (12, '0"%"', "12%"),
        (60000, '#,##0"원"', "60,000원"),
        (60000, '_-"₩"* #,##0_-;\\-"₩"* #,##0_-;_-"₩"* "-"_-;_-@_-', "₩60,000"),
        (-1234.5, "#,##0.00\\ [$€-407];[Red]\\(#,##0.00\\)", "-1,234.5 €"),
        (1500000, '#,##0,"K"', "1,500,000"),
    ],
)
def test_a_cell_keeps_its_meaning(value, number_format, expected):
    assert spelt(value, number_format) == expected


def test_a_workbook_gives_every_sheet_and_the_results_of_its_formulas():
    rows = [
        ["날짜", "우편번호", "비고"],
        [],
        [date(2026, 2, 1), (6236, "00000"), "a|b\nc"],
        [None, "=1+2", "=3+4", "=A9"],
    ]
    book = with_replaced(xlsx(환불=rows, Notes=[["only"]]), "<f>1+2</f><v></v>", "<f>1+2</f><v>3</v>")
    book = with_replaced(book, '"D4"><f>', '"D4" t="str"><f>')
    book = with_replaced(book, 'ref="A1:D4"', 'ref="A1"')
    assert read("xlsx", book, 1000).lines == [
        "[Sheet: 환불]",
        "| 날짜 | 우편번호 | 비고 |",
        r"| 2026-02-01 | 06236 | a\|b c |",
        "|  | 3 | [A formula with no saved result] |",
        "[Sheet: Notes]",
        "| only |",
    ]


def test_a_word_file_gives_its_tables_in_place_with_changes_accepted():
    changed = "<w:del><w:r><w:delText>9</w:delText></w:r></w:del><w:ins><w:r><w:t>5</w:t></w:r></w:ins>"
    control = f"<w:sdt><w:sdtContent>{paragraph('끝')}</w:sdtContent></w:sdt>"
    body = paragraph("환불", changed, "000원") + table(["Item", "Note", "Amount"], ["상자", "", "5000"]) + control
    assert read("docx", docx(body), 1000).lines == [
        "환불5000원",
        "| Item | Note | Amount |",
        "| 상자 |  | 5000 |",
        "끝",
    ]


def test_a_pdf_gives_its_korean_and_its_form_and_names_its_scans():
    document = read("pdf", pdf("영수증\nTotal 60,000", SCAN, field="filled in"), 1000)
    assert document.text == "[Page 1]\n영수증\nTotal 60,000\nfilled in\n[Page 2]\n[A picture, which you cannot see]"
    assert document.scanned_pages == [2]


@pytest.mark.parametrize(
    ("format", "make", "fault"),
    [
        ("pdf", lambda: pdf("secret", locked=True), "encrypted"),
        ("pdf", lambda: pdf(SCAN, SCAN), "scanned"),
        ("pdf", lambda: b"%PDF cut off", "broken"),
        ("pdf", lambda: pdf(*["word " * 10] * 30), "too_long"),
        ("xlsx", lambda: OLE_FILE + bytes(500), "encrypted"),
        ("xlsx", lambda: xlsx(a=[[1]])[:-100], "broken"),
        ("xlsx", lambda: docx(paragraph("renamed")), "broken"),
        ("xlsx", lambda: xlsx(a=[[123456789]] * 100), "too_long"),
        ("docx", lambda: b"", "broken"),
        ("docx", lambda: zipped({"word/document.xml": bytes(50_000_001)}), "unpacks_too_large"),
    ],
)
def test_each_failure_has_its_cause(format, make, fault):
    with pytest.raises(Unreadable, match=fault):
        read(format, make(), 1000)


@pytest.mark.servers
async def test_a_file_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr("agent.documents.reader.CPU_SECONDS", 1)
    endless = with_replaced(xlsx(a=[[1]]), '<row r="1">', '<row r="99999999999">')
    with pytest.raises(Unreadable, match="too_heavy"):
        await read_document("xlsx", endless, 1000)


@pytest.mark.parametrize(
    ("heading", "cell", "kind"),
    [
        ("연락처", "1023456789", "phone"),
        ("연락처", "1,023,456,789", "phone"),
        ("전화", "223456789", "phone"),
        ("Phone", "2125550123", "phone"),
        ("Mobile", "821023456789", "phone"),
        ("Sales phone", "2125550123", "phone"),
        ("Phone price", "21234567", None),
        ("고객", "1023456789", "phone"),
        ("", "2125550123", "phone"),
        ("Card", "4111111111111111", "card"),
        ("", "4111111111111110", "card"),
        ("", "4,111,111,111,111,110", "card"),
        ("SSN", "12345678", "national_id"),
        ("주민번호", "1013234567", "national_id"),
        ("금액", "1023456789", None),
        ("Order ID", "2125550123", None),
        ("Tracking", "4111111111111110", None),
        ("", "1,023,456,789", None),
        ("", "2125550000", None),
        ("", "1767225601", None),
        ("Phone", "60000", None),
    ],
)
def test_a_number_in_a_table_is_judged_by_its_heading(heading, cell, kind):
    rows = [["", "Order report"], ["Name", heading], ["Kim", "n/a"], ["Lee", cell]]
    text = "\n".join(" | ".join(row) for row in rows)
    found = Detector(Guards()).find(text, [rows])
    assert [(each.kind, text[each.start : each.end]) for each in found] == [(kind, cell)] * bool(kind)
    assert not Detector(Guards(mask=["email"])).find(text, [rows])


@pytest.mark.parametrize(
    ("guards", "expected"),
    [
        ({}, False),
        ({"show_pictures": True}, True),
        ({"mask": []}, True),
        ({"mask": [], "show_pictures": False}, False),
        ({"mask": [], "mask_patterns": {"badge": "B[0-9]+"}}, False),
    ],
)
def test_pictures_are_shown_if_set_or_if_nothing_is_masked(guards, expected):
    assert Guards(**guards).shows_pictures is expected
