"""Made-up PDF, xlsx and docx files."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

SCAN = object()  # a page that is one picture
_KOREAN_FONT = (
    "<</Type/Font/Subtype/Type0/BaseFont/HYSMyeongJo-Medium/Encoding/KSCms-UHC-H/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType0/BaseFont/HYSMyeongJo-Medium/CIDSystemInfo<</Registry(Adobe)/Ordering(Korea1)/Supplement 1>>"
    ">>]>>"
)
_LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def pdf(*pages, field="", locked=False):
    """A page is its text or SCAN. `field` is filled in on a form, on the first."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[3 0 R]"
        "/DR<</Font<</H<</Subtype/Type1/BaseFont/Helvetica>>>>>>>>>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        f"<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V({field})/DA(/H 10 Tf)/F 4/Rect[50 50 400 70]>>",
    ]
    for page in pages:
        if page is SCAN:
            drawing = "600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        else:
            lines = (f"<{line.encode('cp949').hex()}> Tj T*" for line in page.splitlines())
            drawing = f"BT /F 10 Tf 14 TL 50 750 Td {' '.join(lines)} ET"
        form = "/Annots[3 0 R]" if field and len(objects) == 3 else ""
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {len(objects) + 2} 0 R{form}"
            f"/Resources<</Font<</F{_KOREAN_FONT}>>>>>>",
            f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{_LOCK * locked}>>\n%%EOF".encode()


def xlsx(**sheets):
    """Each sheet is a list of rows. A cell is a value, or a value with its number format."""
    from openpyxl import Workbook

    book, file = Workbook(), BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row, cells in enumerate(rows, 1):
            for column, cell in enumerate(cells, 1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(row, column, value)
                written.number_format = number_format or written.number_format
    book.save(file)
    return file.getvalue()


def docx(body):
    """`body` is WordprocessingML, as `paragraph` and `table` give it."""
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    return zipped(
        {
            "_rels/.rels": '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
            f'<Relationship Id="r1" Type="{_RELATIONSHIPS}/officeDocument" Target="word/document.xml"/>'
            "</Relationships>",
            "word/document.xml": f'<w:document xmlns:w="{namespace}" xmlns:r="{_RELATIONSHIPS}">'
            f"<w:body>{body}</w:body></w:document>",
        }
    )


def paragraph(*runs):
    return "<w:p>" + "".join(run if "<" in run else f"<w:r><w:t>{run}</w:t></w:r>" for run in runs) + "</w:p>"


def table(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def zipped(members):
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as package:
        for name, content in members.items():
            package.writestr(name, content)
    return file.getvalue()


def with_replaced(data, old, new):
    """An xlsx or docx whose XML has been changed."""
    with ZipFile(BytesIO(data)) as package:
        members = {name: package.read(name).decode() for name in package.namelist()}
    assert any(old in each for each in members.values())
    return zipped({name: each.replace(old, new) for name, each in members.items()})
