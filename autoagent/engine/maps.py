"""`agent.map`: take what is answered already, read the files, check the caps, and do the rest."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

from autoagent.core.call import Subtask
from autoagent.core.errors import CommandError, Halt
from autoagent.core.events import FrameOpened, MapEnded, MapStarted, Told
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.core.records import Outcome, Usage
from autoagent.core.text import count_of, encodable, one_line
from autoagent.engine.budget import Need, shortfalls
from autoagent.engine.children import Show, answer_of, check_size, child_of, open_subtask, told_of
from autoagent.engine.frame import Frame, Work
from autoagent.engine.lean import lean
from autoagent.engine.masking import masked
from autoagent.engine.requests import expected_cost
from autoagent.engine.reuse import Reuse
from autoagent.window.turns import IMAGE_TOKENS

FILE_TOKENS = 30_000
# The steps to allow for each subtask: with its file read, and without.
_AMPLE_STEPS, _AMPLE_STEPS_UNREAD = 1.25, 2.5
_STEPS_AFTER = 10
_AMPLE_REPLY_TOKENS = 500


@dataclass
class _Job:
    task: Subtask
    opened: FrameOpened
    told: Told
    outcome: Outcome | None


@dataclass(frozen=True)
class _Reading:
    text: str = ""
    """What is shown of the file, or why it cannot be read."""
    is_ok: bool = False
    picture: int | None = None
    goes_on: int | None = None
    """The line at which the rest begins."""


def run_map(
    work: Work, show: Show, parent: Frame, call: int, tasks: Sequence[Subtask]
) -> list[Outcome]:
    for text in {task.text for task in tasks}:
        check_size(parent, text)
    return _Map(work, show, parent, call).run(tasks)


class _Map:
    def __init__(self, work: Work, show: Show, parent: Frame, call: int) -> None:
        self._work, self._parent, self._call, self._run = work, parent, call, parent.run
        step = parent.run.state.calls[call].started.step
        self._read_file = partial(show, work, parent, step, "read_file")
        self._reuse, self._profile = Reuse(parent), lean(parent.profile)
        self._situation = replace(parent.situation, history=(), read_only=True, is_root=False)
        self._preamble = tuple(self._profile.preamble(Persona("", ""), self._situation))
        self._halt: Halt | None = None

    def run(self, tasks: Sequence[Subtask]) -> list[Outcome]:
        parent, run, call = self._parent, self._run, self._call
        jobs = list(map(self._job, tasks))
        total, reused = len(jobs), sum(bool(job.outcome) for job in jobs)
        if not (run.settings.max_tokens or run.settings.max_cost):
            self._refuse_past_caps(jobs)  # Steps can be counted before any file is read.
        stamp = self._reuse.stamp()
        run.recorder.record(
            MapStarted(frame=parent.id, call=call, total=total, reused=reused, stamp=stamp)
        )
        try:
            self._read_files([job for job in jobs if not job.outcome])
            self._refuse_past_caps(jobs)
            outcomes = run.threads.parallel([partial(self._answer, job) for job in jobs])
        except CommandError:
            run.recorder.record(MapEnded(frame=parent.id, call=call, answered=0))
            raise
        pairs = zip(jobs, outcomes, strict=True)
        failed = tuple(job.opened.name for job, end in pairs if end.status != "completed")
        run.recorder.record(
            MapEnded(frame=parent.id, call=call, answered=total - len(failed), failed=failed)
        )
        if reused:
            text = render("notices.map_reused", reused=reused, total=total)
            if all(note.text != text for note in parent.state.window.newest_notes):
                parent.tell("guidance", text)
        return outcomes

    def _job(self, task: Subtask) -> _Job:
        key = self._reuse.key(task)
        opened = child_of(self._parent, self._call, "map", one_line(task.file or task.text, 60))
        own = {"file": task.file, "preamble": self._preamble} if task.file else {}
        opened = opened.model_copy(update={"key": key, **own})
        return _Job(task, opened, told_of(opened, task), self._reuse.answer(key, task))

    def _read_files(self, jobs: Sequence[_Job]) -> None:
        files = list(dict.fromkeys(job.task.file for job in jobs if job.task.file))
        read = self._run.threads.parallel([partial(self._read, file) for file in files])
        readings = dict(zip(files, read, strict=True))
        saved_since = {file for file in files if not self._reuse.is_unchanged(file)}
        for job in jobs:
            if not (file := job.task.file):
                continue
            if not (reading := readings[file]).is_ok:
                job.outcome = Outcome(status="failed", reason=reading.text)
                continue
            if file in saved_since:  # Nobody knows which content its answer is about.
                job.opened = job.opened.model_copy(update={"key": ""})
            text = render(
                "notices.file_subtask",
                task=job.task.text,
                schema=job.task.answer_schema,
                constraints=self._run.settings.constraints,
                file=file,
                text=reading.text,
                goes_on=reading.goes_on,
            )
            own = {"text": text, "task": f"{file}: {job.task.text}", "picture": reading.picture}
            job.told = job.told.model_copy(update=own)

    def _read(self, file: str) -> _Reading:
        parent, run = self._parent, self._run
        status, output, call = self._read_file({"file": file})
        text = masked(encodable(output.text), run.environment.secrets, run.checkpoint)
        size = run.tokens.fitting(text, min(parent.task_tokens, FILE_TOKENS))
        # A line early, as a note may stand above the file's first line.
        goes_on = max(text.count("\n", 0, size), 1) if size < len(text) else None
        shown = text[: text.rfind("\n", size // 2, size) + 1 or size] if goes_on else text
        return _Reading(shown, status == "ok", call if output.image else None, goes_on)

    def _refuse_past_caps(self, jobs: Sequence[_Job]) -> None:
        run, due = self._run, [job for job in jobs if not job.outcome]
        lacking = shortfalls(run.state, run.reserved, *self._needs(due)) if due else []
        run.reserved.lacking = lacking[0].cure if lacking else None
        if not lacking:
            return
        say = partial(
            render,
            "notices.map_too_large",
            subtasks=count_of(len(due), "subtask"),
            needs=[each.text for each in lacking],
            cures=[each.cure for each in lacking],
            has_files=any(job.task.file for job in due),
        )
        run.recorder.tell_user(say(to_model=False))
        raise CommandError(say(to_model=True))

    def _needs(self, due: Sequence[_Job]) -> tuple[Need, Need]:
        """The least, which is each one's first request; and enough to finish the run as well."""
        parent, run, tokens = self._parent, self._run, self._run.tokens
        window = parent.state.window.size(tokens) + parent.tools_size
        tools = self._profile.tools(self._situation) if parent.model.format == "tools" else ()
        own = sum(map(tokens.count, [*self._preamble, *(json.dumps(t._asdict()) for t in tools)]))
        has_files, scale = any(j.task.file for j in due), run.corrections.get(parent.model.name, 1)
        shared = int((own if has_files else window) * scale) * len(due)
        told = sum(tokens.count(j.told.text) + IMAGE_TOKENS * bool(j.told.picture) for j in due)
        least = Usage(
            input_tokens=shared + int(told * scale), cached_tokens=0 if has_files else shared
        )
        each = _AMPLE_STEPS if has_files else _AMPLE_STEPS_UNREAD
        steps = ceil(len(due) * each) + _STEPS_AFTER
        ample = Usage(
            input_tokens=int(least.input_tokens * each + window * scale * _STEPS_AFTER),
            output_tokens=steps * _AMPLE_REPLY_TOKENS,
        )
        cost = partial(expected_cost, run, parent.model)
        return Need(len(due), least.total, cost(least)), Need(steps, ample.total, cost(ample))

    def _answer(self, job: _Job) -> Outcome:
        if job.outcome:
            return job.outcome
        if halt := self._halt:  # At a cap those in flight go on, but no more are opened.
            raise Halt(halt.status, halt.reason, halt.cure)
        frame = open_subtask(self._parent, job.opened, job.told, job.task)
        try:
            return answer_of(self._work, frame)
        except Halt as halt:
            self._halt = halt
            raise
