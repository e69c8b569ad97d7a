"""Tracebacks cut down to what the model can mend: its own lines."""

import os
import re
import traceback

_OWN_FOLDER = os.path.dirname(__file__)
_CELL = re.compile(r"<cell \w+>")
_FRAMES_AT_EACH_END = 4
_CHAINED = 2
_LONGEST = 4_000


def describe(error: BaseException, cell: str, workspace: str) -> str:
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    for depth in range(_CHAINED):
        if link is None:
            break
        link.stack[:] = _worth_showing(link.stack, workspace)
        if depth == _CHAINED - 1:
            link.__cause__ = link.__context__ = None
        link = link.__cause__ or link.__context__
    parts = [part if len(part) <= _LONGEST else f"{part[:_LONGEST]}…\n" for part in report.format()]
    text = _CELL.sub("<earlier cell>", "".join(parts).replace(cell, "<cell>"))
    text = re.sub(r"^ +[~^]+\n", "", text, flags=re.M) if report.stack else text
    text = re.sub(r'File "/[^"]*/(?:site-packages|python3\.\d+)/', 'File "', text)
    return text.replace(f'File "{workspace}/', 'File "').rstrip()


def _worth_showing(stack: traceback.StackSummary, workspace: str) -> list[traceback.FrameSummary]:
    frames = [frame for frame in stack if not frame.filename.startswith(_OWN_FOLDER)]
    own = [f for f in frames if _is_own(f.filename, workspace)]
    if len(own) > 2 * _FRAMES_AT_EACH_END:
        own = own[:_FRAMES_AT_EACH_END] + own[-_FRAMES_AT_EACH_END:]
    # Of a library, only the line that raised.
    return own + [f for f in frames[-1:] if own and f is not own[-1] and f is stack[-1]]


def _is_own(file: str, workspace: str) -> bool:
    return file.startswith(("<cell ", f"{workspace}/")) and "site-packages" not in file
