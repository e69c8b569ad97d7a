"""A job's description, for a pull request. Strangers may read it, and a forge will render it."""

import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.relocation import mention_of
from autoagent.core.text import one_line
from autoagent.runs.result import Result
from autoagent.ui.plain import printable
from autoagent.workspace.git import repository_of

_TITLE_CHARACTERS = 72
_WIDTH = 100
_MOST_ITEMS = 30
_ITEM_CHARACTERS = 300
# With the lists, this stays under the 65,536 characters that GitHub takes.
_TEXT_CHARACTERS = 10_000
_ABSOLUTE_PATH = re.compile(r"(?:(?<![\w./~:$-])|(?<=file://))(/[\w.+@-]+){2,}")
_ON_ANY_MACHINE = ("/bin/", "/dev/", "/etc/", "/proc/", "/usr/bin/")


def describe(goal: str, result: Result, environment: Environment, home: Home) -> str:
    repository = repository_of(result.workspace)
    top = repository.top if repository else result.workspace

    def clean(text: str) -> str:
        return printable(_without_paths(environment.redact(text), top, home)).strip()

    def items(heading: str, texts: list[str]) -> Iterator[str]:
        """In code spans, where nothing is a link, a mention or a word that closes an issue."""
        if texts:
            yield f"## {heading}"
            rows = [_span(one_line(clean(t), _ITEM_CHARACTERS)) for t in texts[:_MOST_ITEMS]]
            rows += [f"and {len(texts) - _MOST_ITEMS:,} more"] if len(texts) > _MOST_ITEMS else []
            yield "\n".join(f"- {row}" for row in rows)

    goal = clean(goal)
    parts = [f"# {_escaped(one_line(goal.splitlines()[0], _TITLE_CHARACTERS))}", _standing(result)]
    is_short = "\n" not in goal and len(goal) <= _TEXT_CHARACTERS
    parts += ["## Goal", f"> {_escaped(goal)}" if is_short else _fenced(goal)]
    has_answer = result.status in ("completed", "partial")
    parts += ["## Answer" if has_answer else "## How it ended", _fenced(clean(result.reason))]
    parts += items("Commits", [f"{c['id'][:10]} {c['subject']}" for c in result.commits])
    parts += items("What passed", result.proof)
    parts += items("What that shows", result.proof_notes)
    parts += items("Not done", result.unmet)
    parts += items("Doubts", result.doubts)
    aside = ["Files that git ignores, or that no branch can hold"] if result.kept_in else []
    parts += items("Not on the branch", [*aside, *(["A stash"] if result.stash else [])])
    parts += items("Assumed", [f"{a['question']} {a['default']}" for a in result.assumptions])
    return "\n\n".join(parts) + "\n"


def _standing(result: Result) -> str:
    if result.status != "completed":
        said = f"**Not finished: {result.status.replace('_', ' ')}.**"
    elif result.verified:
        said = "**Completed, and proven.**"
    elif result.doubts:
        said = "**Completed, with doubts.**"
    else:
        said = "**Completed, on the model's own word:** no check or review passed."
    where = f"on {_span(result.branch)}" if result.branch else "which has made no branch"
    return f"{said} The work of autoagent run `{result.run}`, {where}."


def _without_paths(text: str, top: Path, home: Home) -> str:
    """Paths in the repository become relative. Of any other on this machine, the name stays."""
    state = re.escape(str(home.root.resolve()))
    copy = rf"{state}/workspaces/\w+/runs/[\w-]+/copies/[\w-]+/files/{re.escape(top.name)}"
    for folder in (copy, mention_of(top)):
        text = re.sub(rf"{folder}(/(?=[\w.]))?", lambda found: "" if found[1] else ".", text)
    text = re.sub(mention_of(home.root.resolve()), "$AUTOAGENT_HOME", text)
    if (users := Path.home()) != users.parent:
        text = re.sub(mention_of(users), "~", text)

    def shortened(found: re.Match[str]) -> str:
        # A route such as /api/users is no path of this machine.
        is_here = os.path.lexists("/".join(found[0].rstrip(".").split("/")[:3]))
        return f"…{found[1]}" if is_here and not found[0].startswith(_ON_ANY_MACHINE) else found[0]

    return _ABSOLUTE_PATH.sub(shortened, text)


def _escaped(text: str) -> str:
    """For the user's own words, in which #12 should still link to the issue."""
    return re.sub(r"[\\`*_\[\]<>&~$]|^#(?!\d)", r"\\\g<0>", text)


def _backticks(text: str, least: int) -> str:
    """More than any run of them in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    ticks, space = _backticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def _fenced(text: str) -> str:
    if len(text) > _TEXT_CHARACTERS:
        text = f"{text[:_TEXT_CHARACTERS]}\n[The rest is in the run's report.]"
    # A fenced line is not wrapped when it is shown.
    rows = (
        textwrap.fill(row, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for row in text.split("\n")
    )
    fence = _backticks(text, 3)
    return "\n".join([f"{fence}text", *rows, fence])
