"""Pictures, made small enough to send to a model."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from autoagent.core.errors import CommandError
from autoagent.core.text import count_of, one_line
from autoagent.documents.bounds import bounded

if TYPE_CHECKING:
    from autoagent.core.commands import Output

MAX_PIXELS = 50_000_000
MAX_SHOWN_SIDE = 1536
MAX_SHOWN_BYTES = 1_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL
)


class Picture(NamedTuple):
    media_type: str
    data: bytes


def is_picture(data: bytes) -> bool:
    return _SIGNATURE.match(data) is not None


def picture_output(data: bytes, name: str, *, show: bool, page: int = 1) -> "Output":
    """What the picture is and, with `show`, the picture itself."""
    # Imported late, as it loads pydantic, which would triple the time that a worker takes to start.
    from autoagent.core.commands import Image, Output

    about, picture = bounded(name, shrunk, data, name, show=show, page=page)
    return Output(about, image=Image(*picture) if picture else None)


def picture_pages(data: bytes, name: str) -> int:
    return bounded(name, _count, data, name)


def _count(data: bytes, name: str) -> int:
    with _opened(data, name, 1) as (_, pages):
        return pages


@contextmanager
def _opened(data: bytes, name: str, page: int) -> Iterator[tuple[Any, int]]:
    """The picture at that page, and how many it has: a fax or a scanner's TIFF has several."""
    import PIL.Image

    warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
    try:
        with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as original:
            pages = getattr(original, "n_frames", 1) if original.format == "TIFF" else 1
            if not 0 < abs(page) <= pages:
                raise CommandError(f'"{name}" has {count_of(pages, "page")}, counted from 1.')
            original.seek(page - 1 if page > 0 else pages + page)
            yield original, pages
    except PIL.Image.DecompressionBombError:
        raise _too_large(name) from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = one_line(str(error).partition(" <")[0], 120)
        raise CommandError(f'"{name}" is a damaged picture ({cause}).') from error


def _too_large(name: str) -> CommandError:
    return CommandError(f'"{name}" is over the limit of {MAX_PIXELS:,} pixels.')


def flattened(data: bytes, name: str, side: int, page: int) -> Any:
    """For Pillow: upright, on white, and no longer than `side`."""
    import PIL.Image
    import PIL.ImageOps

    with _opened(data, name, page) as (original, _):
        if original.width * original.height > MAX_PIXELS:
            raise _too_large(name)
        picture = PIL.ImageOps.exif_transpose(original)
        if picture.mode.startswith("I;16"):  # Pillow would make all but the darkest greys white.
            picture = picture.convert("I").point(lambda level: level / 256)
        picture = picture.convert("RGBA")
    picture.thumbnail((side, side))
    # Servers put what is transparent on black, which hides a chart's black labels.
    flat = PIL.Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    return flat


def shrunk(data: bytes, name: str, *, show: bool, page: int = 1) -> tuple[str, Picture | None]:
    with _opened(data, name, page) as (original, pages):
        width, height = original.size
        about = f'"{name}" is a {original.format} picture of {width} x {height} pixels.'
        about += f" It has {pages} pages." if pages > 1 else ""
        if not show:
            return f"{about} It cannot be shown here; code can inspect it.", None
        about += f" This is page {original.tell() + 1}." if pages > 1 else ""
    flat = flattened(data, name, MAX_SHOWN_SIDE, page)
    kind = "png"
    while True:
        flat.save(buffer := io.BytesIO(), kind)
        if buffer.tell() <= MAX_SHOWN_BYTES:
            return about, Picture(f"image/{kind}", buffer.getvalue())
        flat, kind = (flat.reduce(2) if kind == "jpeg" else flat), "jpeg"
