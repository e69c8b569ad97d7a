"""Folding a journal, and filling in the template."""

import base64
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import jinja2

from autoagent.core.environment import Environment
from autoagent.core.events import Event
from autoagent.core.records import FileChange, Outcome
from autoagent.core.text import count_of, size_text
from autoagent.documents.bounds import time_limit
from autoagent.engine.state import RunState
from autoagent.ui.plain import cost_text
from autoagent.ui.report.attempts import Attempts
from autoagent.ui.report.changes import Changes, Shown, is_shown
from autoagent.ui.report.chart import Chart
from autoagent.ui.report.filters import Filters
from autoagent.ui.report.prose import is_web_address
from autoagent.ui.report.timeline import MAX_CODE_CALLS, MAX_ENTRIES, Action, Entry, Timeline
from autoagent.ui.report.work import Work

MAX_READING_SECONDS = 60
MAX_COMMITS = 500
MAX_SOURCES = 500
MAX_FILES_OF_RUN = 200
MAX_FILES_OF_STEP = 20
_CHAPTER = 50
_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Chapter:
    """A stretch of a long timeline, folded away until it is wanted."""

    entries: list[Entry]
    steps: list[int]
    problems: int


@time_limit(MAX_READING_SECONDS)
def render_report(
    history: Iterable[tuple[Event, bool]],
    read: Callable[[str], bytes | None],
    environment: Environment,
    *,
    is_running: bool,
) -> str:
    """`history` has each event with whether it stands; `read` gives a content by its digest."""
    state, timeline, chart, began = RunState(), Timeline(), Chart(), 0.0
    work, attempts = Work(), Attempts()
    for event, stands in history:
        began = began or event.time
        for fold in (state, timeline, chart, work, attempts):
            fold.apply(event, stands)
    filters = Filters(environment, timeline.size)
    changes = Changes(read, filters.redact)

    def shown(changed: Iterable[FileChange], limit: int) -> tuple[list[Shown], int]:
        """Some of the changes, and how many are left out."""
        wanted = [c for c in changed if is_shown(c) and c.before != c.after]
        some = [changes.show(change) for change in wanted[:limit] if not changes.is_full]
        return some, len(wanted) - len(some)

    pieces, more_pieces = work.pieces(state.changes.values(), read, filters.redact)
    style = (_FOLDER / "style.css").read_text(encoding="utf-8")
    unended = "running" if is_running else "interrupted"
    return _template(filters).render(
        state=state,
        status=state.outcome.status if state.outcome else unended,
        outcome=state.outcome or Outcome(status="stopped", reason=""),
        attempts=attempts.listed(state.outcome),
        pieces=pieces,
        more_pieces=more_pieces,
        commits=[commit for commit in state.commits.values() if commit.branch is not None],
        max_commits=MAX_COMMITS,
        max_sources=MAX_SOURCES,
        began=datetime.fromtimestamp(began).astimezone(),
        timeline=timeline,
        chapters=_chapters(timeline.entries),
        bars=chart.bars(),
        files=shown((change for _, change in sorted(state.changes.items())), MAX_FILES_OF_RUN),
        files_of=lambda call: shown(call.changes, MAX_FILES_OF_STEP),
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        max_entries=MAX_ENTRIES,
        max_code_calls=MAX_CODE_CALLS,
    )


def _template(filters: Filters) -> jinja2.Template:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"text": filters.text, "line": filters.line, "count_of": count_of}
    jinja.filters |= {"cost": cost_text, "size": size_text, "duration": _duration}
    jinja.filters["markdown"] = filters.markdown
    jinja.tests["web_address"] = is_web_address
    jinja.filters["grouped"] = lambda number: f"{number:,.0f}"
    return jinja.get_template("page.html")


def _chapters(entries: list[Entry]) -> list[Chapter]:
    size = _CHAPTER if len(entries) > 2 * _CHAPTER else max(len(entries), 1)
    chapters = []
    for start in range(0, len(entries), size):
        part = entries[start : start + size]
        actions = [a for entry in part for a in entry.walk() if isinstance(a, Action)]
        steps = [action.replied.step for action in actions if action.replied]
        chapters.append(Chapter(part, steps, sum(action.status != "ok" for action in actions)))
    return chapters


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
