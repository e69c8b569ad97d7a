"""What a finished workspace must hold. Layout and wording are free; the facts are not."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.goals.confined import run_python

Check = Callable[[Path], None]

_BULLET = re.compile(r"^\s*([-*•]|\d+[.)])\s+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_PASSED = "every assertion held"


class UnmetError(Exception):
    """The workspace does not hold what the goal asked for."""


def says(file: str, *wanted: str, without: Iterable[str] = ()) -> Check:
    """Each wanted pattern is there as a whole word, and none of the rival answers is."""

    def check(workspace: Path) -> None:
        text = _read(workspace, file)
        for pattern in wanted:
            _require(_holds(text, pattern), f"{file} lacks {pattern}")
        for pattern in without:
            _require(not _holds(text, pattern), f"{file} holds {pattern}")

    return check


def lists(file: str, *items: str) -> Check:
    """The lines are these items, whatever their order, case, spacing and bullets."""

    def plain(lines: Iterable[str]) -> list[str]:
        return sorted("".join(_BULLET.sub("", x).casefold().split()) for x in lines if x.strip())

    def check(workspace: Path) -> None:
        lines = _read(workspace, file).splitlines()
        _require(plain(lines) == plain(items), f"{file} does not hold the right lines")

    return check


def amounts_to(file: str, value: float) -> Check:
    """The first or the last number is the value, so the working may stand beside it."""

    def check(workspace: Path) -> None:
        numbers = [float(number) for number in _NUMBER.findall(_read(workspace, file))]
        found = any(abs(number - value) < 1e-6 for number in numbers[:1] + numbers[-1:])
        _require(found, f"{file} does not give {value}")

    return check


def absent(file: str) -> Check:
    return lambda workspace: _require(not (workspace / file).exists(), f"{file} exists")


def passes(assertions: str) -> Check:
    """The assertions run to their end, so code that exits early does not pass."""

    def check(workspace: Path) -> None:
        output = _run(workspace, "-c", f"{assertions}\nprint({_PASSED!r})")
        _require(_PASSED in output, "the code exited before it was tested")

    return check


def prints(script: str, pattern: str) -> Check:
    """The script's whole output, with each run of white space as one space, fits the pattern."""

    def check(workspace: Path) -> None:
        _read(workspace, script)
        output = " ".join(_run(workspace, script).split())
        _require(re.fullmatch(pattern, output, re.I), f"{script} printed {output[:80]!r}")

    return check


def has_rows(file: str, *rows: str) -> Check:
    """The CSV holds these rows in this order, however it is quoted and spaced."""
    return passes(
        f"import csv\nrows = csv.reader(open({file!r}, encoding='utf-8-sig'))\n"
        "rows = [[cell.strip().lower() for cell in row] for row in rows if any(row)]\n"
        f"assert rows == {[row.lower().split(',') for row in rows]!r}"
    )


def text_fits(file: str, assertions: str) -> Check:
    """The assertions hold of the file's `text`, or of its `lines` that are not blank."""
    return passes(
        "import configparser, csv, re\n"
        f"text = open({file!r}, encoding='utf-8-sig').read()\n"
        "lines = [line.strip() for line in text.splitlines() if line.strip()]\n" + assertions
    )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise UnmetError(problem)


def _holds(text: str, pattern: str) -> bool:
    return bool(re.search(rf"(?<!\w)(?:{pattern})(?!\w)", text, re.I | re.S))


def _read(workspace: Path, file: str) -> str:
    _require((workspace / file).is_file(), f"there is no {file}")
    return (workspace / file).read_text("utf-8-sig", errors="replace")


def _run(workspace: Path, *arguments: str) -> str:
    # On a copy, so that the kept workspace stays as the agent left it.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(workspace, folder, symlinks=True, dirs_exist_ok=True)
        code, output = run_python(list(arguments), Path(folder))
    _require(code is not None, "the code ran out of time")
    _require(code == 0, "the code failed: " + "".join(output.strip().splitlines()[-1:]))
    return output
