"""Reading scanned pages and pictures by OCR, which takes seconds a page. Its text is marked."""

import sys
import time
from collections import OrderedDict
from collections.abc import Sequence
from hashlib import sha256
from threading import Lock

from autoagent.core.extras import install_hint, lacking
from autoagent.documents.bounds import bounded
from autoagent.documents.pictures import flattened, is_picture

MAX_PAGES = 20
"""For one read. A later page is read when it is asked for by its number."""
_SIDE = 2400
# A worker loads the models anew, so it goes on to further pages while it is far from its limit.
_BATCH_SECONDS = 15
_MAX_KEPT = 500
_MARK = (
    "[Read by OCR, so letters and figures may be wrong or missing. "
    "It knows Latin, Chinese and Japanese script.]"
)
_NOTHING = "[OCR found no text.]"

_kept: OrderedDict[tuple[bytes, int], str] = OrderedDict()
_keeping = Lock()


def ocr_problem() -> str | None:
    """Sentences on what OCR lacks here, and how to get it."""
    if lacking("rapidocr"):
        if sys.version_info >= (3, 15):
            return "OCR needs the ocr extra, which needs Python 3.14 or earlier."
        return f"OCR needs the ocr extra. {install_hint('ocr')}"
    missing = lacking("onnxruntime")
    return missing and f"OCR {missing}."


def scanned_texts(data: bytes, name: str, pages: Sequence[int]) -> dict[int, str]:
    """The text of those pages of a PDF or a picture. Reading one again costs nothing."""
    digest = sha256(data).digest()
    with _keeping:
        texts = {page: _kept[digest, page] for page in pages if (digest, page) in _kept}
    while unread := [page for page in pages if page not in texts]:
        texts |= (read := bounded(name, _read_some, data, name, unread))
        with _keeping:
            _kept.update({(digest, page): text for page, text in read.items()})
            while len(_kept) > _MAX_KEPT:
                _kept.popitem(last=False)
    return texts


def _read_some(data: bytes, name: str, pages: list[int]) -> dict[int, str]:
    from autoagent.documents.ocr import recognised
    from autoagent.documents.pdf import opened

    texts, end = {}, time.monotonic() + _BATCH_SECONDS
    for page in pages:
        if is_picture(data):
            picture = flattened(data, name, _SIDE, page)
        else:
            with opened(data) as pdf:
                picture = pdf.whole_picture(page, _SIDE)
        text = recognised(picture)
        texts[page] = f"{_MARK}\n{text}" if text else _NOTHING
        if time.monotonic() > end:
            break
    return texts
