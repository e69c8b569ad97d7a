"""The text in a picture, by RapidOCR. Only for a worker, and only with the `ocr` extra."""

import math
import os
from functools import cache
from importlib.resources import files
from statistics import median
from typing import Any

import PIL.Image

from autoagent.documents.limits import SoundFileError
from autoagent.documents.marks import aside
from autoagent.documents.pdf_text import Letter, placed_text

_MAX_THREADS = 4
_SURE = 0.8
# Lines are found in a copy of this size, which bounds the memory, and read from the original.
_SEARCHED_PIXELS = 1_400_000
# RapidOCR enlarges a picture with a shorter side, and shrinks one with a longer.
_SHORTEST, _LONGEST = 736, 2000
_VOTERS = 12


def recognised(picture: PIL.Image.Image) -> str:
    """Laid out as on the page, which may be askew, on its side or upside down."""
    pixels, boxes = _lines(picture)
    if sum(_is_upright(box) for box in boxes) * 2 > len(boxes):
        picture = picture.transpose(PIL.Image.Transpose.ROTATE_90)
        pixels, boxes = _lines(picture)
    if not boxes:
        return ""
    cuts = [_cut(pixels, box) for box in boxes]
    # One line is often judged wrongly, and would turn a 6 into a 9. So the longest ones vote.
    longest = sorted(cuts, key=lambda cut: -cut.shape[1])[:_VOTERS]
    votes = _engine().cls_and_rotate(longest)[1].cls_res
    if sum(score if turn == "180" else -score for turn, score in votes) > 0:
        cuts = [cut[::-1, ::-1] for cut in cuts]
        boxes = [-box[[2, 3, 0, 1]] for box in boxes]
    read = _engine().recognize_txt(cuts)
    slope = median(_slope(box) for box in sorted(boxes, key=_width)[-_VOTERS:])
    return placed_text(
        [
            _piece(_judged(text.strip(), score, box), box, slope)
            for box, text, score in zip(boxes, read.txts, read.scores, strict=True)
        ]
    )


def _lines(picture: PIL.Image.Image) -> tuple[Any, list[Any]]:
    """The pixels, and each line's four corners, clockwise from its top left."""
    import numpy

    area = picture.width * picture.height
    scale = min(math.sqrt(_SEARCHED_PIXELS / area), _LONGEST / max(picture.size), 2)
    small = picture.resize((math.ceil(picture.width * scale), math.ceil(picture.height * scale)))
    size = max(small.width, _SHORTEST), max(small.height, _SHORTEST)
    padded = PIL.Image.new("RGB", size, "white")
    padded.paste(small)
    found = _engine()(padded, use_det=True, use_cls=False, use_rec=False).boxes
    boxes = [] if found is None else [box / scale for box in found]
    return numpy.asarray(picture)[:, :, ::-1].copy(), boxes


def _cut(pixels: Any, box: Any) -> Any:
    """RapidOCR's own cutting lays a narrow box on its side, and so misreads a lone digit."""
    import cv2
    import numpy

    width, height = max(round(_width(box)), 1), max(round(_height(box)), 1)
    corners = numpy.array([[0, 0], [width, 0], [width, height], [0, height]], "float32")
    shift = cv2.getPerspectiveTransform(box.astype("float32"), corners)
    cut = cv2.warpPerspective(pixels, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return numpy.rot90(cut) if _is_upright(box) else cut


def _judged(text: str, score: float, box: Any) -> str:
    """Letters of a script that it does not know are skipped, and its score stays high."""
    shorter, longer = sorted((_width(box), _height(box)))
    is_whole = text and longer < shorter * (sum(0.7 if c < "\u2e80" else 1.3 for c in text) + 1)
    return text if is_whole and score >= _SURE else aside("Unclear", text)


def _piece(text: str, box: Any, slope: float) -> Letter:
    x, y = map(float, box.mean(axis=0))
    across, down = (
        x * math.cos(slope) + y * math.sin(slope),
        y * math.cos(slope) - x * math.sin(slope),
    )
    half = _width(box) / 2
    return Letter(text, across - half, across + half, -down, min(_height(box), half * 3), 0, True)


def _width(box: Any) -> float:
    return math.dist(box[0], box[1])


def _height(box: Any) -> float:
    return math.dist(box[0], box[3])


def _slope(box: Any) -> float:
    return math.atan2(box[1][1] - box[0][1], box[1][0] - box[0][0])


def _is_upright(box: Any) -> bool:
    return _height(box) > _width(box) * 2


@cache
def _engine() -> Any:
    os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    from rapidocr import RapidOCR

    settings: dict[str, Any] = {
        "EngineConfig.onnxruntime.intra_op_num_threads": min(os.cpu_count() or 1, _MAX_THREADS),
        "Rec.rec_batch_num": 1,
    }
    # It would download any model whose path it is not given.
    shipped = sorted(str(path) for path in (files("rapidocr") / "models").iterdir())
    for task in ("Det", "Cls", "Rec"):
        paths = [p for p in shipped if f"_{task.lower()}_" in os.path.basename(p)]
        if not paths:
            raise SoundFileError("is not read: RapidOCR lacks its models. It needs a new install")
        settings[f"{task}.model_path"] = paths[-1]
    return RapidOCR(params=settings)
