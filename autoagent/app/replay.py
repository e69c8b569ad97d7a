"""Running a job's script as the first step of a run, on a copy, and seeing what it does."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from autoagent.app.launch import Host, assemble
from autoagent.app.notify import Notifier
from autoagent.commands.code import execute_python_code
from autoagent.core import events as ev
from autoagent.core.commands import Output
from autoagent.core.decoding import unescape_name
from autoagent.core.errors import CommandError, Halt
from autoagent.core.home import Home
from autoagent.core.model import Api, Format, Meter, Model, Reply, Request
from autoagent.core.prompts import render
from autoagent.core.records import Decision, FileState, Outcome, Usage
from autoagent.core.settings import Settings
from autoagent.core.text import clip_middle, listed, one_line
from autoagent.engine import gate
from autoagent.engine.frame import Frame, open_frame
from autoagent.engine.hooks import Judge
from autoagent.engine.loop import work
from autoagent.engine.recorder import Recorder
from autoagent.engine.registry import Registry
from autoagent.jobs import swallowing
from autoagent.jobs.observation import Observation
from autoagent.jobs.reads import Reads
from autoagent.jobs.warm_up import warming_up
from autoagent.memory import Memories
from autoagent.models.pool import Models
from autoagent.proof.acceptance import Acceptance
from autoagent.proof.baseline import proves_nothing
from autoagent.proof.evidence import Evidence
from autoagent.runs.recovery import close_killed_work, remove_spare_copies
from autoagent.sandbox import limits
from autoagent.sandbox.cells import Kernels
from autoagent.workspace.disk import BULKY_FOLDERS

SCRIPT = "the job's script"
MAX_ANSWER_CHARACTERS = 20_000
_LARGEST_READ = 50_000_000
_PARTS, _PART_BYTES = 20, 500_000
_NOT_DATA = BULKY_FOLDERS | {".autoagent", "site-packages"}


class _NoModel:
    """A frame asks its model for a name and a window. A script that asks it more has failed."""

    name, server, maker, context_tokens = SCRIPT, "", "", 1_000_000
    api: Api = "chat"
    format: Format = "json"
    sees_images = may_cut_prompts = has_given_price = is_guided = False

    def complete(self, request: Request, checkpoint: Callable[[], None], meter: Meter) -> Reply:
        raise NeedsModel("failed", "The script asks a model.")

    def price(self, usage: Usage) -> float:
        return 0.0

    assumed_price = price


class NeedsModel(Halt):
    pass


class CannotReplayError(Exception):
    """Its message is a clause that says why."""


class _NoModels(Models):
    def __init__(self) -> None:
        self.endpoint = None

    def get(self, name: str | None = None) -> Model:
        return _NoModel()


class _Unargued(Acceptance):
    def has_room(self) -> bool:
        """A script cannot answer a doubt, so none is sent back to it."""
        return False


class Replay:
    def __init__(
        self,
        host: Host,
        settings: Settings,
        recorder: Recorder,
        notifier: Notifier,
        closing: ExitStack,
        templates: Sequence[str] = (),
        outputs: Sequence[str] = (),
    ) -> None:
        """The run is recorded with `settings`, which a model that goes on with it will have.

        `outputs` are the files that the script is likely to write.
        """
        self._warming = closing.enter_context(ExitStack())
        self._warming.enter_context(warming_up("\n".join(settings.goals), outputs))
        own = replace(settings, copy=True, verify=False, verify_model=None, team=None, format=None)
        own = replace(own, attempts=None, best_of=None, profile="standard", leave_running=False)
        host = replace(host, threads=host.threads.child())
        run = self.run = assemble(
            host, own, recorder, _NoModels(), notifier, closing, is_replay=True
        )
        closing.callback(self._forget_unless_ended, run.state.steps)
        observed = replace(execute_python_code, function=self._observing())
        commands = [observed if each is execute_python_code else each for each in run.registry]
        run.registry = Registry(commands, run.workplace.users)
        self._proof = _Unargued(run, 0, lambda: False)
        self._seen: Observation | None = None
        assert run.workplace.copy
        started = ev.RunStarted(
            run=run.id,
            settings=settings,
            model=SCRIPT,
            profile="standard",
            context_tokens=_NoModel.context_tokens,
            step_cap=None,
            templates=tuple(templates),
            is_replay=True,
        )
        recorder.record(started, run.workplace.copy.event.model_copy(update={"time": started.time}))
        # No model reads the preamble. One that takes a follow-up is briefed then.
        name, role = own.name or render("notices.name"), own.role or render("notices.role")
        opened = ev.FrameOpened(kind="root", name=name, role=role, preamble=(SCRIPT,))
        task = "\n".join(own.goals)
        open_frame(run, opened, ev.Told(kind="task", text=task, task=task), None)

    def perform(self, script: str) -> Observation:
        """In a Python of its own."""
        run = self.run
        if run.state.frames[ev.ROOT].outcome:
            run.recorder.record(ev.Told(kind="task", text=SCRIPT))
        before = self._files()
        stamps = {path: self._stamp(path) for path in before}
        seen = self._seen = Observation(before, {}, set(), set(), self._data_of)
        try:
            result = self._step("execute_python_code", code=script, timeout=limits.MAX_SECONDS)
        finally:
            run.workplace.services.get(Kernels).close()
        seen.after = self._files()
        seen.written = {path for path in seen.after if self._stamp(path) != stamps.get(path)}
        seen.error = "" if result.status == "ok" else result.text
        seen.pages = dict(self._pages(result.step))
        calls = run.recorder.journal.find(ev.CallStarted, result.step)
        saved = (
            os.path.normpath(str(c.args.get("file"))) for c in calls if c.name == "download_file"
        )
        seen.downloaded = seen.written.intersection(saved)
        if seen.opened is not None:
            seen.opened |= before.keys() - seen.after.keys()
            # This command reads a file only to keep its encoding.
            replaced = {str(c.args.get("file")) for c in calls if c.name == "write_to_file"}
            seen.opened -= {path for path in replaced if script.count(path) == 1}
        return seen

    def finish(self, seen: Observation) -> Outcome | str:
        """The outcome, or why the work does not count as done."""
        wrote = f"Wrote {listed(seen.outputs, 10)}." if seen.outputs else "The script has run."
        answer = seen.printed.strip() or wrote
        if not self.run.settings.output_schema:
            answer = clip_middle(answer, MAX_ANSWER_CHARACTERS)
        result = self._step("task_complete", reason=answer)
        if not (ended := self.run.state.frames[ev.ROOT].outcome):
            if (check := self.run.state.check) and not check.passed:
                return f"The check failed: {one_line(check.text[-500:], 500) or check.command}"
            return one_line(result.text, 600)
        outcome = self._proof.conclude(ended)
        # With nothing new, a sound script changes nothing.
        idle = proves_nothing(Evidence(self.run))
        doubts = [doubt for doubt in outcome.doubts if doubt != idle]
        if problems := [*(f"Not done: {text}" for text in outcome.unmet), *doubts]:
            return " ".join(problems)
        known = {"doubts": (), "verified": bool(outcome.proof), "replayed": True}
        return outcome.model_copy(update=known)

    def _forget_unless_ended(self, after_step: int) -> None:
        """The notes of a trial, or of a replay that is thrown away, go with its work."""
        run = self.run
        calls = run.recorder.journal.find(ev.CallStarted)
        if not run.state.outcome and any(call.name == "remember" for call in calls):
            run.workplace.users.get(Memories).forget_run(run.id, after_step)

    def _step(self, name: str, **args: Any) -> ev.CallFinished:
        run = self.run
        decision = Decision(name=name, args=args)
        step = run.state.steps + 1
        text = json.dumps({"command": {"name": name, "args": args}}, ensure_ascii=False)
        replied = ev.Replied(
            step=step, text=text, decision=decision, model=SCRIPT, usage=Usage(), cost_usd=0
        )
        run.recorder.record(replied)
        frame = Frame(run, ev.ROOT, hook=Judge(self._proof.accept))
        frame.asked = {step: replied.calls}
        gate.dispatch_next(work, frame, replied)
        return frame.state.answered[-1]

    def _observing(self) -> Callable[..., Output]:
        """So that only the script's own reads count, and not those of the snapshots around it."""
        execute = execute_python_code.function

        @wraps(execute)
        def observed(*, code: str, **others: Any) -> Output:
            call, kernels, seen = others["call"], others["kernels"], self._seen
            if call.from_code or seen is None:
                return execute(code=code, **others)  # type: ignore[no-any-return]
            with self._warming:
                kernels.run(call, swallowing.SET_UP, limits.DEFAULT_SECONDS)
                reads = Reads(self.run.workplace.workspace.root, seen.before)
                try:
                    output: Output = execute(code=swallowing.noting(code), **others)
                finally:
                    seen.opened = reads.end()
            seen.printed = self.run.environment.redact(str(output.value or ""))
            report = kernels.run(call, swallowing.REPORT, limits.DEFAULT_SECONDS)
            seen.swallowed = swallowing.swallowed_in(report.value)
            return output

        return observed

    def _files(self) -> dict[str, FileState]:
        return {
            path: state
            for path, state in self.run.workplace.tracker.present().items()
            if state.kind == "file" and is_data(path)
        }

    def _path(self, name: str) -> Path:
        return self.run.workplace.workspace.root / unescape_name(name)

    def _stamp(self, name: str) -> tuple[int, int] | None:
        with suppress(OSError):
            return (info := os.stat(self._path(name))).st_ino, info.st_mtime_ns
        return None

    def _data_of(self, name: str, state: FileState) -> bytes:
        place = self.run.workplace
        if state.size <= _LARGEST_READ and (data := place.tracker.read(state.digest)) is not None:
            return data
        if place.tracker.state_of(name) != state:
            raise CommandError(f"No snapshot holds {name}.")
        if state.size <= _LARGEST_READ:
            return place.workspace.read_bytes(name, _LARGEST_READ)
        with suppress(OSError), self._path(name).open("rb") as file:
            parts = []  # Whole lines, from both ends and from evenly between.
            for part in range(_PARTS):
                file.seek((state.size - _PART_BYTES) * part // (_PARTS - 1))
                data = file.read(_PART_BYTES)
                parts.append(data[data.find(b"\n") + 1 if part else 0 : data.rfind(b"\n") + 1])
            return b"".join(parts)
        raise CommandError(f"{name} cannot be read.")

    def _pages(self, step: int) -> Iterator[tuple[str, str]]:
        journal = self.run.recorder.journal
        asked = {call.call: call.args for call in journal.find(ev.CallStarted, step)}
        for position, event, _ in journal.history():
            if isinstance(event, ev.CallFinished) and event.step == step and event.from_code:
                args = asked[event.call]
                if event.name in ("browse_website", "download_file", "google"):
                    text = " ".join(event.fetched) or journal.whole_at(position) or event.text
                    yield str(args.get("url") or args.get("input")), text


def is_data(path: str) -> bool:
    *folders, name = path.split("/")
    is_litter = name.startswith(("~$", ".~lock.", "._", ".DS_Store")) or name == "Thumbs.db"
    return _NOT_DATA.isdisjoint(folders) and not is_litter


def discard(recorder: Recorder, home: Home) -> None:
    """Throw a replay's work away, also that of one that was killed."""
    recorder.reload()
    close_killed_work(recorder, home)
    history = [(at, event) for at, event, stands in recorder.journal.history() if stands]
    opened = [at for at, event in history if isinstance(event, ev.FrameOpened)]
    events: list[ev.Event] = [ev.Undone(to_step=0, since=opened[0])] if opened else []
    if copy := recorder.state.delivery.copy:
        events.append(ev.Applied(copy_name=copy.name, is_whole=True))
    if events:
        recorder.record(*events)
    recorder.reload()
    remove_spare_copies(recorder)
