"""What is wrong with a file that the agent made, found without any other program."""

from contextlib import suppress

from autoagent.core.errors import CommandError
from autoagent.core.text import suffix_of
from autoagent.documents.archives import ZIP
from autoagent.documents.bounds import bounded
from autoagent.documents.formats import CONVERTED_TO, NAMED, Kind, document_lines, kind_of
from autoagent.documents.limits import SoundFileError, UnfinishedError, join_within_limits
from autoagent.documents.pictures import is_picture, shrunk

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")


def problems_in(data: bytes, name: str) -> list[str]:
    """Sentences that name the file: it does not open as its name says, or has broken formulas.

    A file that is locked, or past a limit, is not judged.
    """
    suffix = suffix_of(name)
    if suffix not in NAMED and suffix not in _PICTURES:
        return []
    try:
        return bounded(name, _problems, data, name, suffix)
    except UnfinishedError:
        return []
    except CommandError as error:
        return [str(error)]


def _problems(data: bytes, name: str, suffix: str) -> list[str]:
    kind = kind_of(data, name)
    fits = is_picture(data) if suffix in _PICTURES else kind in (NAMED[suffix], Kind.UNREADABLE)
    if not (fits or (suffix == ".zip" and data.startswith(ZIP))):
        what = f"a .{kind} file" if kind else "something else" if data else "nothing"
        return [f'"{name}" does not open as a {suffix} file: it holds {what}.']
    with suppress(SoundFileError):
        if suffix in _PICTURES:
            shrunk(data, name, show=len(data) < 5_000_000)
        elif kind is Kind.EXCEL:
            from autoagent.documents.excel import excel_sheets

            sheets = excel_sheets(data)
            return [f'"{name}", sheet {s.name}: {p}.' for s in sheets for p in s.problems()]
        elif kind is Kind.PDF:
            from autoagent.documents.pdf import opened

            with opened(data) as pdf:
                pdf.text(1)
        elif kind not in CONVERTED_TO:
            join_within_limits(document_lines(data, name))
    return []
