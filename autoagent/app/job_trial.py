"""Finding a script that gives a run's result again, on a copy of the run's starting files."""

import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from autoagent.app.launch import Host
from autoagent.app.notify import Notifier
from autoagent.app.replay import CannotReplayError, NeedsModel, Replay, is_data
from autoagent.commands.catalog import builtin_commands
from autoagent.core import events as ev
from autoagent.core.decoding import unescape_name
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange, FileState
from autoagent.core.secrets import ANY_PLACEHOLDER
from autoagent.core.settings import Option, Settings
from autoagent.core.text import listed, one_line
from autoagent.engine.recorder import Recorder
from autoagent.engine.threads import Threads
from autoagent.jobs.answers import is_composed
from autoagent.jobs.baseline import Baseline, Hold
from autoagent.jobs.dates import RELATIVE_TIME
from autoagent.jobs.files import script_digest
from autoagent.jobs.holds import Facts, holds_in
from autoagent.jobs.lifting import lifted, occurrences
from autoagent.jobs.observation import Observation, programs_of
from autoagent.jobs.parameters import Parameter
from autoagent.jobs.script import Draft, drafts
from autoagent.jobs.shapes import digest_of
from autoagent.jobs.steps import EXECUTING, work_in
from autoagent.journal.runs import is_running, locked
from autoagent.journal.store import Journal
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import remove_copies

_FETCHES = re.compile(r"\b(?:urlopen|urlretrieve|requests|httpx|curl|wget)\b|\(\s*f?['\"]https?://")
_NAMED = 5


@dataclass(frozen=True)
class Proven:
    script: str
    baseline: Baseline
    outputs: tuple[str, ...]
    """Those whose names do not depend on the data or the day."""


class Trial:
    def __init__(
        self,
        host: Host,
        recorder: Recorder,
        settings: Settings,
        answer: str,
        parameters: Mapping[str, Parameter],
        values: Mapping[str, str],
        earlier: Baseline | None = None,
    ) -> None:
        """`recorder` has the completed run. `earlier` is of the script that it may replace."""
        self._host = replace(host, listener=lambda _: None, ask=None)
        self._journal, self._state, self._settings = recorder.journal, recorder.state, settings
        self._answer, self._parameters, self._values = answer, parameters, values
        self.work = work_in(self._journal, {each.name: each for each in builtin_commands()})
        self._goals = "\n".join([*settings.users_words, *self.work.said, *values.values()])
        steps_at = (
            e.time for _, e, stands in self._journal.history() if stands and e.type == "replied"
        )
        first = next(steps_at, math.inf)
        self._began = max(e.time for e in self._journal.find(ev.RunStarted) if e.time <= first)
        self._day = date.fromtimestamp(self._began)
        self._root = Path(settings.workspace)
        steps = (change for step in self.work.steps for change in step.changes)
        touched = {change.path for change in steps if is_data(change.path)}
        self._changes = {p: c for p, c in self._state.changes.items() if p in touched}
        self._earlier_holds, made = (earlier.holds, earlier.made) if earlier else ((), ())
        self._made = {*made, *(path for path, change in self._changes.items() if not change.before)}

    def prove(self) -> Proven:
        """Raises `CannotReplayError`."""
        settings = self._settings
        if self.work.obstacle:
            raise CannotReplayError(self.work.obstacle)
        for name in (name for name in ("branch", "allow_write") if getattr(settings, name)):
            raise CannotReplayError(f"its work with {Option(name)} cannot be tried on a copy")
        try:
            return self._first_proven(says=False) or self._said()
        except (AutoagentError, NeedsModel) as error:
            raise CannotReplayError(str(error).rstrip(".")) from error

    def _said(self) -> Proven:
        proven = self._first_proven(says=True)
        assert proven
        return proven

    def _first_proven(self, *, says: bool) -> Proven | None:
        """`None` if the script must give the model's own answer."""
        first = None
        for draft in drafts(self.work.steps, self._answer, self._goals, says=says):
            if ANY_PLACEHOLDER.search(draft.code):
                raise CannotReplayError("a step held a secret, which was not stored")
            try:
                with self._starting_files() as replay:
                    script = lifted(draft.code, self._parameters, self._values)
                    return self._try(replay, replace(draft, code=script), says=says)
            except CannotReplayError as error:
                first = first or error
        assert first
        raise first

    def _try(self, replay: Replay, draft: Draft, *, says: bool) -> Proven | None:
        looked = set(self.work.seen)
        if draft.looks:
            # Each may lack a variable or a file, and has then read nothing.
            guarded = (f"try: exec({code!r})\nexcept BaseException: pass" for code in draft.looks)
            looks = replay.perform("\n".join(guarded))
            if looks.before != looks.after:
                raise CannotReplayError("a step that seemed only to look changes files")
            looked |= looks.opened or set()
        seen = replay.perform(draft.code)
        seen.days = (self._day, date.today())
        self._refuse_other_result(seen)
        assert seen.opened is not None
        made = self._made | (seen.written - seen.opened)
        read = sorted(seen.opened - made)
        if not read or self._state.started.profile == "small":  # It was shown files unasked.
            looked |= {p for p in seen.before if p.rpartition("/")[2] in self._goals}
        looked_at = sorted((looked & seen.before.keys()) - made - set(read))

        facts = self._facts(seen, read, looked_at, draft.pages)
        programs = {"script.py": draft.code, **programs_of(seen, seen.written)}
        code = " ".join([draft.code, *programs_of(seen, seen.written | seen.opened).values()])
        if not says and is_composed(self._answer, seen.printed, code, facts):
            return None
        if isinstance(problem := replay.finish(seen), str):
            if self._settings.output_schema and not says:
                return None
            raise CannotReplayError(f"its script's work does not pass. {problem.rstrip('.')}")
        holds = self._holds(programs, facts, says=says)
        self._refuse_changed(
            [*read, *looked_at] or list(seen.before.keys() - made if holds else ())
        )
        redact = self._host.environment.redact
        baseline = Baseline(
            day=self._day,
            script=script_digest(draft.code),
            goals="",
            values={name: redact(value) for name, value in self._values.items()},
            files=seen.stamps([*read, *looked_at]),
            read={path: seen.input_shape(path) for path in read},
            pages={url: digest_of(text) for url, text in seen.pages.items()},
            looked_at=(*looked_at, *draft.pages),
            made=tuple(sorted(made & seen.after.keys())),
            wrote={path: seen.shape(path, seen.after[path]) for path in seen.outputs},
            printed=seen.printed_shape,
            swallowed=tuple(seen.swallowed),
            holds=holds,
            adds_to=tuple(self._changing_again(replay, draft.code, seen)),
        )
        return Proven(draft.code, baseline, tuple(self._fixed_outputs(seen, programs)))

    @contextmanager
    def _starting_files(self) -> Iterator[Replay]:
        host = replace(self._host, threads=Threads())
        trials = host.home.of_workspace(self._root, "trials")
        for ready in trials.glob("*/journal.sqlite"):
            if not is_running(ready.parent):  # A kill left it.
                _remove(ready.parent)
        folder = Path(tempfile.mkdtemp(dir=trials))
        settings = replace(self._settings, files=(), continuous=True, hold=False, notify=())
        with ExitStack() as stack:
            stack.callback(_remove, folder)
            stack.enter_context(locked(folder))
            journal = stack.enter_context(Journal(folder, create=True))
            recorder = Recorder(journal, host.environment, host.listener)
            silent = Notifier(settings, Environment({}), lambda _: None)
            replay = Replay(host, settings, recorder, silent, stack)
            changes = [*self._state.changes.values(), *self._later]
            snapshots = replay.run.workplace.services.get(Snapshots)
            files = [change for change in changes if ".git" not in change.path.split("/")]
            restored = restore(snapshots, files, force=True, rescue=folder / "unwanted")
            if lost := [path for path in restored.not_restored if is_data(path)]:
                raise CannotReplayError(f"no snapshot holds {listed(lost, _NAMED)} as it was")
            yield replay

    @cached_property
    def _later(self) -> list[FileChange]:
        """From before the last step that changed files to now, where the run worked in place."""
        snapshots = Snapshots(self._settings, self._host.home)
        with closing(snapshots.tracker(self._journal.folder)) as tracker:
            return [change for change in tracker.changes() if is_data(change.path)]

    def _refuse_changed(self, paths: Sequence[str]) -> None:
        """The baseline would pass today's content off as what the model saw."""
        put_back = {*self._state.changes, *(change.path for change in self._later)}
        for path in (path for path in paths if path not in put_back):
            with suppress(OSError):
                if (self._root / unescape_name(path)).stat().st_ctime > self._began:
                    raise CannotReplayError(f"{path} has changed since the run began")

    def _refuse_other_result(self, seen: Observation) -> None:
        if seen.error:
            last = seen.last_error_line
            raise CannotReplayError(f"its steps fail when they are run again ({last})")
        if seen.opened is None:
            raise CannotReplayError("this system does not tell which files a script reads")

        def meaning(path: str, state: FileState | None) -> str | None:
            return seen.shape(path, state).meaning if state and state.kind == "file" else None

        other = []
        for path in sorted(
            {*self._changes, *seen.written, *(seen.before.keys() - seen.after.keys())}
        ):
            wanted = change.after if (change := self._changes.get(path)) else seen.before.get(path)
            got = seen.after.get(path)
            if wanted != got and meaning(path, wanted) != meaning(path, got):
                other.append(path)
        if other:
            raise CannotReplayError(f"run again, its steps give another {listed(other, _NAMED)}")

    def _facts(
        self, seen: Observation, read: Sequence[str], looked: Sequence[str], pages: Sequence[str]
    ) -> Facts:
        contents = {path: seen.content(path, seen.before[path]) for path in (*read, *looked)}
        # If the script reads nothing, all that it knows was typed into it.
        aside = [contents.pop(path).text for path in looked if read]
        aside += [seen.pages.get(url, "") for url in pages if read]
        steps = self.work.steps
        shown = [step.output for step in steps[:-1] if step.name != "write_to_file"]
        shown += [step.output for step in steps[-1:] if not step.changes]
        results = [seen.content(path, seen.after[path]).text for path in seen.outputs[:200]]
        looking = (
            *EXECUTING,
            "read_file",
            "search_files",
            "query_table",
            "browse_website",
            "google",
        )
        earlier = [step for step in steps[:-1] if step.name in looking and step.output]
        return Facts(
            given="\n".join([self._goals, *aside]),
            goals=self._goals,
            inputs=contents,
            seen="\n".join([*shown, *seen.pages.values()]),
            result="\n".join([*results, seen.printed]),
            outputs=seen.outputs,
            day=self._day,
            has_read=bool(earlier or self._settings.job) or self._state.started.profile == "small",
        )

    def _holds(self, programs: Mapping[str, str], facts: Facts, *, says: bool) -> tuple[Hold, ...]:
        holds, whole = list(holds_in(programs, facts)), "\n".join(programs.values())
        # What was copied from the old script was typed after reading too, only in an earlier run.
        typed_before = (h for h in self._earlier_holds if h.on == "inputs" and len(h.literal) > 3)
        holds += [h for h in typed_before if h.literal in whole and h not in holds]
        if says:
            start = self._answer.strip().partition("\n")[0][:80]
            timed = [Hold(literal=start, on="day")] if RELATIVE_TIME.search(self._goals) else []
            holds = [Hold(literal=start, on="inputs"), *timed, *holds]
        if typed := next((hold for hold in holds if hold.on == "inputs"), None):
            steps, settings = self.work.steps, self._settings
            code = " ".join(str(step.args) for step in steps if step.name in EXECUTING)
            is_open = settings.allow_network or settings.no_sandbox
            is_unwatched = any(self._state.hosts.values()) or (is_open and _FETCHES.search(code))
            if is_unwatched or settings.allow_read or any(s.name == "google" for s in steps):
                raise CannotReplayError(
                    f'the model wrote "{one_line(typed.literal, 60)}" after reading what a replay '
                    "cannot check for changes, such as search results"
                )
        return tuple(h.model_copy(update={"is_verbatim": h.literal in whole}) for h in holds)

    def _changing_again(self, replay: Replay, script: str, first: Observation) -> Iterator[str]:
        if not first.outputs:
            return
        second = replay.perform(script)
        second.days = first.days
        for path in () if second.error else second.outputs:
            was, now = first.after.get(path), second.after[path]
            if was and was != now and first.shape(path, was) != second.shape(path, now):
                yield path

    def _fixed_outputs(self, seen: Observation, programs: Mapping[str, str]) -> Iterator[str]:
        code = "\n".join([*programs.values(), *self._settings.goals])
        for path in seen.outputs:
            template = path
            for name, value in self._values.items():
                template = occurrences(value).sub(f"{{{name}}}", template) if value else template
            if path in code:
                yield template


def _remove(folder: Path) -> None:
    remove_copies(folder)
    shutil.rmtree(folder, ignore_errors=True)
