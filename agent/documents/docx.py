"""The text of a Word file, with tracked changes accepted."""

import re
from io import BytesIO

from docx2python import docx2python

from agent.documents.document import PICTURE, Document, Unreadable

_IMAGE = re.compile(r"(?:----Image alt text---->.*?<)?----[^\s]*media/[^\s]*?----", re.S)  # as the library marks one


def read(data: bytes, document: Document) -> None:
    with docx2python(BytesIO(data), duplicate_merged_cells=False) as word:  # a repeated amount would be summed twice
        blocks = [*word.header, *word.body, *word.footnotes, *word.endnotes, *word.footer]
    for block in blocks:  # a table, or a run of paragraphs, which comes as a table of one cell
        rows = [[_IMAGE.sub(PICTURE, "\n".join(filter(str.strip, cell))) for cell in row] for row in block]
        if sum(map(len, rows)) > 1:
            document.add_table(rows)
        elif rows and rows[0] and rows[0][0]:
            document.add(rows[0][0])
    if PICTURE in document.text and not document.text.replace(PICTURE, "").strip():
        raise Unreadable("scanned")
