"""Pictures, made small enough to send to a model."""

import io
import re
import warnings
from typing import TYPE_CHECKING, NamedTuple

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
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


def picture_output(data: bytes, name: str, *, show: bool) -> "Output":
    """What the picture is and, with `show`, the picture itself."""
    # Imported late, as it loads pydantic, which would triple the time that a worker takes to start.
    from autoagent.core.commands import Image, Output

    about, picture = bounded(name, shrunk, data, name, show=show)
    return Output(about, image=Image(*picture) if picture else None)


def shrunk(data: bytes, name: str, *, show: bool) -> tuple[str, Picture | None]:
    import PIL.Image
    import PIL.ImageOps

    too_large = CommandError(f'"{name}" is over the limit of {MAX_PIXELS:,} pixels.')
    warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
    try:
        with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as original:
            width, height = original.size
            about = f'"{name}" is a {original.format} picture of {width} x {height} pixels.'
            if not show:
                return f"{about} It cannot be shown here; code can inspect it.", None
            if width * height > MAX_PIXELS:
                raise too_large
            picture = PIL.ImageOps.exif_transpose(original).convert("RGBA")
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = one_line(str(error).partition(" <")[0], 120)
        raise CommandError(f'"{name}" is a damaged picture ({cause}).') from error

    picture.thumbnail((MAX_SHOWN_SIDE, MAX_SHOWN_SIDE))
    # Servers put what is transparent on black, which hides a chart's black labels.
    flat = PIL.Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    kind = "png"
    while True:
        flat.save(buffer := io.BytesIO(), kind)
        if buffer.tell() <= MAX_SHOWN_BYTES:
            return about, Picture(f"image/{kind}", buffer.getvalue())
        flat, kind = (flat.reduce(2) if kind == "jpeg" else flat), "jpeg"
