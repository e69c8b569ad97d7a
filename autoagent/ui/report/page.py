"""Folding a journal, and filling in the template."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from types import CodeType
from urllib.parse import quote

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup

from autoagent.core.environment import Environment
from autoagent.core.events import Event
from autoagent.core.records import Claim, FileChange, Outcome
from autoagent.core.text import count_of, size_text
from autoagent.documents.bounds import time_limit
from autoagent.documents.charts import OfficeChart
from autoagent.engine.state import RunState
from autoagent.ui.plain import cost_text, steps_text
from autoagent.ui.report.attempts import Attempts
from autoagent.ui.report.changes import Changes, Shown, is_shown
from autoagent.ui.report.chart import Chart
from autoagent.ui.report.claims import Claims, Listed, marked_value
from autoagent.ui.report.filters import Filters
from autoagent.ui.report.pictures import Pictures
from autoagent.ui.report.plots import COLOURS, plot_of
from autoagent.ui.report.prose import Drawn, is_web_address
from autoagent.ui.report.sources import sorted_sources
from autoagent.ui.report.timeline import MAX_CODE_CALLS, MAX_ENTRIES, Action, Entry, Timeline
from autoagent.ui.report.work import Drafter, Piece, Work
from autoagent.ui.report.workings import Workings

MAX_READING_SECONDS = 60
MAX_COMMITS = 500
MAX_SOURCES = 500
MAX_FILES_OF_RUN = 200
MAX_FILES_OF_STEP = 20
MAX_PICTURES = 50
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
    work_only: bool = False,
) -> str:
    """`history` has each event with whether it stands; `read` gives a content by its digest."""
    page = _Page(history, read, environment, is_running=is_running, work_only=work_only)
    return page.to_send_on() if work_only else page.whole()


class _Page:
    def __init__(
        self,
        history: Iterable[tuple[Event, bool]],
        read: Callable[[str], bytes | None],
        environment: Environment,
        *,
        is_running: bool,
        work_only: bool,
    ) -> None:
        self._state, self._timeline, self._chart = RunState(), Timeline(), Chart()
        self._work, self._attempts, self._workings = Work(), Attempts(), Workings(read)
        folds = (
            self._state,
            self._timeline,
            self._chart,
            self._work,
            self._attempts,
            self._workings,
        )
        self._began = 0.0
        for event, stands in history:
            self._began = self._began or event.time
            for fold in folds:
                fold.apply(event, stands)
        state, self._read, self._work_only = self._state, read, work_only
        self._outcome = state.outcome or Outcome(status="stopped", reason="")
        unended = "running" if is_running else "interrupted"
        self._status = state.outcome.status if state.outcome else unended
        folder = str(Path(state.started.settings.workspace).absolute())
        self._filters = (
            Filters(environment, 0, folder)
            if work_only
            else Filters(environment, self._timeline.size)
        )
        self._jinja = _jinja(self._filters)
        self._pictures = Pictures(state.changes, folder, read, self._filters.redact)

    def whole(self) -> str:
        state, outcome, timeline = self._state, self._outcome, self._timeline
        documents = self._work.documents(state.changes.values(), {c.file for c in outcome.claims})
        shared = self._shared(
            outcome.reason, documents, outcome.claims, state.started.settings.goals[0]
        )
        changes = Changes(self._read, self._filters.redact, self._pictures)

        def shown(changed: Iterable[FileChange], limit: int) -> tuple[list[Shown], int]:
            """Some of the changes, and how many are left out."""
            wanted = [c for c in changed if is_shown(c) and c.before != c.after]
            some = [changes.show(change) for change in wanted[:limit] if not changes.is_full]
            return some, len(wanted) - len(some)

        return self._jinja.get_template("page.html").render(
            shared,
            steps=timeline.steps,
            state=state,
            outcome=outcome,
            attempts=self._attempts.listed(state.outcome),
            commits=[commit for commit in state.commits.values() if commit.branch is not None],
            max_commits=MAX_COMMITS,
            timeline=timeline,
            chapters=_chapters(timeline.entries),
            bars=self._chart.bars(),
            files=shown((change for _, change in sorted(state.changes.items())), MAX_FILES_OF_RUN),
            files_of=lambda call: shown(call.changes, MAX_FILES_OF_STEP),
            max_entries=MAX_ENTRIES,
            max_code_calls=MAX_CODE_CALLS,
        )

    def to_send_on(self) -> str:
        state, outcome, pictures = self._state, self._outcome, self._pictures
        # The reason of any other ending is no answer, and may tell of costs or of the machine.
        answer = outcome.reason if outcome.status in ("completed", "partial") else ""
        said = " ".join([*state.started.settings.goals, answer])
        sent = self._work.deliverables(
            state.changes.values(), {c.file for c in outcome.claims}, said
        )
        unsent = state.changes.keys() - {change.path for change in sent.documents}
        shared = self._shared(
            answer, sent.documents, [c for c in outcome.claims if c.file not in unsent]
        )
        loose = [
            c.path for c in sent.pictures if c.after and c.after.digest not in pictures.anchors
        ]
        found = ((path, pictures.named(quote(path))) for path in loose[:MAX_PICTURES])
        gallery = [(path, picture) for path, picture in found if picture]
        return self._jinja.get_template("work_only.html").render(
            shared,
            steps=(),
            output=outcome.output,
            verified=outcome.verified,
            doubts=len(outcome.doubts),
            gallery=gallery,
            more_pictures=len(loose) - len(gallery),
            drafts=sent.drafts,
        )

    def _shared(
        self, said: str, documents: list[FileChange], own: Sequence[Claim], goal: str = ""
    ) -> dict[str, object]:
        """What both pages show: the answer, the documents, and what these rest on."""
        read, redact, work_only = self._state.sources, self._filters.redact, self._work_only
        claims, plot = Claims(own, read, redact, work_only=work_only), partial(_plot, self._jinja)
        drafter = Drafter(self._read, redact, self._pictures, claims.by_file, plot, not work_only)
        answer = drafter.answer(self._filters.answer(said) if self._outcome.output is None else "")
        pieces = drafter.pieces(documents)
        claims.show_workings(self._workings, {piece.path: piece.formulas for piece in pieces})
        # A run that was cut short has no record of what it cites.
        links = [link for drawn in (answer, *(p.drawn for p in pieces)) for link in drawn.links]
        used = (each.claim.source for each in claims.listed if each.claim.status != "untraced")
        sources = sorted_sources(read, (*self._outcome.cited, *links), used)
        style = (_FOLDER / "style.css").read_text(encoding="utf-8")
        return {
            "work_only": work_only,
            "title": _title(pieces, answer, goal),
            "status": self._status,
            "began": datetime.fromtimestamp(self._began).astimezone(),
            "answer": answer,
            "pieces": pieces,
            "more_pieces": len(documents) - len(pieces),
            "claims": claims,
            "sources": sources._replace(opened=[]) if work_only else sources,
            "max_sources": MAX_SOURCES,
            "style": style,
            "style_hash": base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        }


class _Compiled(jinja2.BytecodeCache):
    """Each report has its own filters, and so its own environment, but the same templates."""

    def __init__(self) -> None:
        self._code: dict[str, CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get(bucket.checksum + bucket.key)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.checksum + bucket.key] = bucket.code


_COMPILED = _Compiled()


def _jinja(filters: Filters) -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        bytecode_cache=_COMPILED,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"text": filters.text, "line": filters.line, "count_of": count_of}
    jinja.filters |= {"cost": cost_text, "size": size_text, "duration": _duration}
    jinja.filters["steps"] = steps_text
    jinja.tests["web_address"] = is_web_address
    jinja.filters["grouped"] = lambda number: f"{number:,.0f}"
    return jinja


def _plot(jinja: jinja2.Environment, chart: OfficeChart, claims: Sequence[Listed]) -> Markup:
    plot = plot_of(chart)
    rows = [[name, *(marked_value(claims, name, v) for v in values)] for name, *values in plot.rows]
    doubted = any("claim untraced" in cell for row in rows for cell in row[1:])
    template = jinja.get_template("plot.html")
    return Markup(template.render(plot=plot, rows=rows, is_doubted=doubted, colours=COLOURS))


def _title(pieces: list[Piece], answer: Drawn, goal: str) -> str:
    """The heading of the first document that has one; else the answer's, or the goal."""
    headings = [*(piece.drawn.title for piece in pieces if piece.is_new), answer.title]
    names = (re.sub(r"[-_]+", " ", PurePosixPath(piece.path).stem) for piece in pieces)
    names = (name[:1].upper() + name[1:] for name in names)
    return next(filter(None, (*headings, goal, *names)), "Report")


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
