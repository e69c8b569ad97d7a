"""Pictures, made small enough to send to a model."""

import io
import re
import warnings

from autoagent.core.commands import Image, Output
from autoagent.core.errors import CommandError
from autoagent.core.text import one_line

MAX_PIXELS = 50_000_000
MAX_SHOWN_SIDE = 1536
MAX_SHOWN_BYTES = 1_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL
)


def is_picture(data: bytes) -> bool:
    return _SIGNATURE.match(data) is not None


def picture_output(data: bytes, name: str, *, show: bool) -> Output:
    """What the picture is and, with `show`, the picture itself."""
    import PIL.Image
    import PIL.ImageOps

    too_large = CommandError(f'"{name}" is over the limit of {MAX_PIXELS:,} pixels.')
    warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
    try:
        with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as original:
            width, height = original.size
            about = f'"{name}" is a {original.format} picture of {width} x {height} pixels.'
            if not show:
                return Output(f"{about} It cannot be shown here; code can inspect it.")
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
            return Output(about, image=Image(f"image/{kind}", buffer.getvalue()))
        flat, kind = (flat.reduce(2) if kind == "jpeg" else flat), "jpeg"
