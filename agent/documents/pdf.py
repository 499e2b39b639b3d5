"""The text of a PDF, with what is filled in on its forms."""

from pypdfium2 import PdfDocument, PdfiumError, PdfPage
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY, FPDF_PAGEOBJ_IMAGE, FPDFPage_Flatten

from agent.documents.document import PICTURE, Document, Unreadable

CAPTION_CHARACTERS = 50  # a scan may have this much real text: a page number, or the scanner's stamp
SOFT_BREAK = "\ufffe"  # PDFium's stand-in for a hyphen that ends a line


def read(data: bytes, document: Document) -> None:
    try:
        pdf = PdfDocument(data)
    except PdfiumError as error:
        raise Unreadable(
            "encrypted" if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY) else "broken"
        ) from None
    pdf.init_forms()
    has_text = False
    for index in range(len(pdf)):
        page = _flattened(pdf, index)
        text = "\n".join(page.get_textpage().get_text_range().replace(SOFT_BREAK, "-").strip().splitlines())
        kinds = {each.type for each in page.get_objects()}
        has_picture = FPDF_PAGEOBJ_IMAGE in kinds or (bool(kinds) and not text)  # letters may be drawn as shapes
        if has_picture and len(text) <= CAPTION_CHARACTERS:
            document.scanned_pages.append(index + 1)
        elif text:
            has_text = True
        document.add("\n".join(filter(None, [f"[Page {index + 1}]", text, PICTURE if has_picture else ""])))
        page.close()
    if document.scanned_pages and not has_text:
        raise Unreadable("scanned")


def _flattened(pdf: PdfDocument, index: int) -> PdfPage:
    """The page with its fields and notes made part of its text. That shows only once it is loaded again."""
    page = pdf[index]
    FPDFPage_Flatten(page, 0)
    page.close()
    return pdf[index]
