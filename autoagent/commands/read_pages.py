"""PDFs and pictures for `read_file`: as text, as a picture for a model that can see, or by OCR."""

from autoagent.core.call import Call
from autoagent.core.commands import Image, Output
from autoagent.core.errors import CommandError
from autoagent.core.text import count_of, listed
from autoagent.documents import scans
from autoagent.documents.formats import pdf_page, pdf_pages
from autoagent.documents.pictures import picture_output, picture_pages


def sees(call: Call) -> bool:
    return call.sees_images and not call.from_code


def read_picture(call: Call, data: bytes, file: str, page: int | None) -> Output:
    if sees(call):
        return picture_output(data, file, show=True, page=page or 1)
    about = picture_output(data, file, show=False, page=page or 1).text
    if problem := scans.ocr_problem():
        return Output(f"{about} Any text in it is not read. {problem}")
    count = picture_pages(data, file)
    pages = [page + (count + 1) * (page < 0)] if page else range(1, count + 1)
    texts = _by_ocr(data, file, list(pages))
    parts = (f"## Page {number}\n\n" * (count > 1) + text for number, text in texts.items())
    return Output("\n\n".join([about, *parts]))


def read_page(call: Call, data: bytes, file: str, number: int) -> Output:
    page = pdf_page(data, file, number, drawn=sees(call))
    about = f'Page {page.number} of {page.pages} of "{file}"'
    if page.picture:
        about += ": only its top, as it is very long." if page.is_cut else "."
        return Output(about, image=Image(*page.picture))
    text = page.text
    if page.is_scan and (problem := _ocr_problem(call)):
        text = f"{text}\n[A scan or a picture, not read. {problem}]".lstrip()
    elif page.is_scan:
        text = f"{text}\n{_by_ocr(data, file, [page.number])[page.number]}".lstrip()
    return Output(f"[{about}, as text: pictures cannot be shown here.]\n{text}", value=text)


def read_pdf(call: Call, data: bytes, file: str, *, may_show: bool) -> tuple[str, Output]:
    """All its text; and a note on its scanned pages, with the first if the model can see."""
    pages, ending = pdf_pages(data, file)
    scanned = [page.number for page in pages if page.is_scan]
    has_text = any(page.has_text for page in pages)
    scanned = scanned if scanned or has_text else [page.number for page in pages]
    texts, opening, image = dict.fromkeys(scanned, "[A scan or a picture, not read.]"), "", None
    unread = scanned
    if scanned and may_show and sees(call):
        image, unread = read_page(call, data, file, scanned[0]).image, scanned[1:]
        texts[scanned[0]] = "[A scan or a picture: it is shown.]"
    if unread and not scans.ocr_problem():
        texts |= _by_ocr(data, file, scanned)
    elif unread:
        cure = "read_file with page= shows one." if sees(call) else _ocr_problem(call)
        if not (sees(call) or has_text):
            counted = count_of(len(pages), "page")
            raise CommandError(f'"{file}" holds no text: its {counted} may be scanned. {cure}')
        numbers = listed([str(number) for number in unread], 20)
        opening = f"[Scanned pages, not read: {numbers}. {cure}]\n"
    if image:
        opening = f"[Page {scanned[0]} of {len(pages)} is shown as a picture.]\n{opening}"
    parts = (
        "\n".join(filter(None, [f"## Page {page.number}\n", page.text, texts.get(page.number)]))
        for page in pages
    )
    return "\n\n".join([*parts, ending]).strip(), Output(opening, image=image)


def _by_ocr(data: bytes, file: str, pages: list[int]) -> dict[int, str]:
    texts = scans.scanned_texts(data, file, pages[: scans.MAX_PAGES])
    later = f"[A scan, not read: OCR takes {scans.MAX_PAGES} pages at once. page={{}} reads it.]"
    return {page: texts.get(page) or later.format(page) for page in pages}


def _ocr_problem(call: Call) -> str | None:
    if problem := scans.ocr_problem():
        call.tell_user(f"A scanned page was not read. {problem}")
    return problem
