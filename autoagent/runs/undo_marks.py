"""The marks that lie in a run's folder while an undo has left files and journal at odds."""

import json
import shlex
from collections.abc import Sequence
from math import inf
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.state_files import write_whole
from autoagent.runs.selection import WORKSPACE, is_within

# A whole undo's mark is an empty file, which a full disk may still take.
_MARK = "undoing-to-"
_FORMAT_VERSION = 1


def mark(folder: Path, to_step: int, only: Sequence[str]) -> None:
    text = json.dumps({"version": _FORMAT_VERSION, "only": only}) if only else ""
    write_whole(folder / f"{_MARK}{to_step}", text.encode())


def unmark(folder: Path) -> None:
    for each in folder.glob(f"{_MARK}*"):
        each.unlink()


def refuse_if_half_undone(folder: Path, to_step: float = inf, only: Sequence[str] = ()) -> None:
    """Only an undo that takes back at least as much may follow an unfinished one."""
    marks = {int(each.name.removeprefix(_MARK)): each for each in folder.glob(f"{_MARK}*")}
    if not marks:
        return
    step = min(marks)
    text = marks[step].read_text()
    names: list[str] = json.loads(text)["only"] if text else []
    covers = not only or (names and all(is_within(name, only) for name in names))
    if to_step > step or not covers:
        paths = [n if n == WORKSPACE else f"./{unescape_name(n)}" for n in names]
        raise AutoagentError(
            f"An undo of this run did not finish. Run it again first: "
            f"autoagent undo {folder.name} --to-step {step}"
            + (f" --only {shlex.join(paths)}" if names else "")
        )
