"""The child process of pdf.py. It takes a Job and a path, or the PDF on stdin, and answers."""

import io
import sys
from pathlib import Path

import msgspec
import pypdfium2 as pdfium  # type: ignore[import-untyped]

from ketch.engine.pdf_messages import Answer, Job, Page
from ketch.engine.worker_limits import limit_this_process
from ketch.text import byte_length, printable

MAX_IMAGES = 5
_MAX_PAGE_CHARACTERS = 500_000
_IMAGE_SIDE = 1400
_MAX_IMAGE_BYTES = 4_000_000
_HEADING_BYTES = 40
# A scan often carries a stamp or a page number as text.
_CAPTION_CHARACTERS = 100
_LOCKED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)


def answer(source: Path | bytes, job: Job) -> Answer:
    try:
        document = pdfium.PdfDocument(source)
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            return Answer(problem="is an encrypted PDF. Ask the user for a copy with no password.")
        return Answer(problem="is a damaged or incomplete PDF, and cannot be opened.")
    document.init_forms()  # or a filled form would be drawn empty
    total, room = len(document), job.room
    last = min(total, job.first + job.count - 1) if job.count else total
    pages: list[Page] = []
    for number in range(job.first, last + 1):
        page = _page(document, number)
        room -= byte_length(page.text) + _HEADING_BYTES
        if pages and room < 0:
            break
        pages.append(page)
        images = [each.image for each in pages if each.image]
        if len(images) == MAX_IMAGES or sum(map(len, images)) > _MAX_IMAGE_BYTES:
            break
    return Answer(total, pages)


def _page(document: pdfium.PdfDocument, number: int) -> Page:
    try:
        page = document[number - 1]
        text = _tidied(page.get_textpage().get_text_range())
        if len(text) >= _CAPTION_CHARACTERS:
            return Page(number, text)
        kinds = [pdfium.raw.FPDF_PAGEOBJ_IMAGE] if text else None
        has_picture = next(page.get_objects(kinds), None) is not None
        return Page(number, text, _drawn(page) if has_picture else b"")
    except pdfium.PdfiumError:
        return Page(number, is_damaged=True)


def _tidied(text: str) -> str:
    # PDFium puts U+FFFE for a hyphen at the end of a line.
    text = printable(text.replace("\r\n", "\n").replace("\ufffe", "-")).strip()
    if len(text) > _MAX_PAGE_CHARACTERS:
        return f"{text[:_MAX_PAGE_CHARACTERS]}\n[The rest of this page is left out.]"
    return text


def _drawn(page: pdfium.PdfPage) -> bytes:
    picture = page.render(scale=_IMAGE_SIDE / max(*page.get_size(), 1)).to_pil()
    file = io.BytesIO()
    picture.convert("RGB").save(file, "JPEG", quality=80)
    return file.getvalue()


def main() -> None:
    limit_this_process()
    job, *path = sys.argv[1:]
    source = Path(path[0]) if path else sys.stdin.buffer.read()
    sys.stdout.buffer.write(msgspec.json.encode(answer(source, msgspec.json.decode(job, type=Job))))


if __name__ == "__main__":
    main()
