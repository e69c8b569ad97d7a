"""`--verify`: a fresh frame lists what the goals require, then tries each on a copy."""

import re
from collections.abc import Sequence
from contextlib import suppress

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import CommandError, Halt
from autoagent.core.events import CallFinished, FrameOpened, Judged, Told
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.core.records import FileChange, FileState, Requirement
from autoagent.core.text import clip_middle, listed, one_line, size_text
from autoagent.documents.comparing import readable_diff
from autoagent.engine.frame import Frame, open_frame
from autoagent.engine.hooks import Judge
from autoagent.engine.loop import work
from autoagent.engine.thinking import ask
from autoagent.proof.evidence import MAX_FILE_BYTES, Evidence
from autoagent.proof.originals import put_files
from autoagent.snapshots.ranks import is_clutter
from autoagent.workplace.place import Workplace
from autoagent.workspace.secret_files import is_secret_name
from autoagent.workspace.textfiles import unified_diff

MAX_REQUIREMENTS = 20
ORIGINALS = ".autoagent-originals"
"""In the reviewer's copy. Test runners pass over a folder whose name starts with a dot."""
_FILES_SHOWN, _ORIGINALS_KEPT = 40, 200
# Built in, and so known to act only on the copy.
_COMMANDS = (
    *("read_file", "search_files", "write_to_file", "google", "browse_website"),
    *("execute_python_code", "execute_python_file", "execute_shell", "use_process"),
)
_LIST_ITEM = re.compile(r"^[ *]*(?:\d+[.)、]|[-•]|\* )\**\s*(\S.*)", re.M)
_VERDICT = re.compile(
    r"^\W*(\d{1,3})\W+(met|unmet|unknown)\b\W*(?:steps?\W*(\d{1,9})(?:, ?\d+)*)?[\s|:,.)*—-]*(.*)",
    re.M | re.I,
)


def review(evidence: Evidence, answer: str, doubts: Sequence[str]) -> Judged:
    """Each stage follows from the journal, so after a kill this goes on where it was."""
    run = evidence.run
    earlier = evidence.last("requirements")
    requirements, problem = earlier.requirements if earlier else (), ""
    small: list[str] = []
    files = run.workplace.stamp()
    # Attempts that go on from one claim review the same files at once, each in its own copy.
    attempt = run.recorder.journal.attempt or 0
    name, reviewed = f"review-{attempt}-{evidence.claim}-{files}", _work_now(evidence)
    try:
        with run.workplace.throwaway(run.recorder.journal.folder, name, run.checkpoint) as copy:
            # A reviewer of files that have changed since would go on from what is no longer so.
            opened = evidence.reviewer
            number = opened.frame if opened and opened.workplace == name else _open(evidence, name)
            frame = Frame(run, number, copy)
            requirements = requirements or _requirements(frame, evidence)
            if not (frame.state.window.turns or frame.state.window.early_notes):
                _hand_over(frame, evidence, requirements, answer, doubts)
            frame.hooks.append(Judge(_Verdicts(frame, requirements).accept))
            outcome = work(frame)
        if outcome.status == "completed":
            requirements = _Verdicts(frame, requirements).read(outcome.reason)[0]
            judges = {turn.replied.model for turn in frame.state.window.turns}
            small = sorted(n for n in judges if run.is_step_down(n, run.settings.verify_model))
        else:
            problem = outcome.reason
    except CommandError as error:
        problem = str(error)
    except Halt as halt:
        if halt.status != "capped":
            raise
        problem = halt.reason
    unknown = [each.text for each in requirements if each.status == "unknown"]
    left = [render("proof.unconfirmed", names=listed(unknown, 5))] if unknown else []
    left += [render("proof.small_reviewer", name=each) for each in small]
    if saved := [path for path, state in _work_now(evidence).items() if state != reviewed[path]]:
        left.append(render("proof.saved_in_review", names=listed(saved, 5)))
    judged = Judged(
        layer="review",
        claim=evidence.claim,
        files=files,
        passed=bool(requirements) and all(each.status == "met" for each in requirements),
        requirements=requirements,
        doubts=(render("proof.unreviewed", why=one_line(problem, 300)),)
        if problem
        else tuple(left),
    )
    run.recorder.record(judged)
    return judged


def _work_now(evidence: Evidence) -> dict[str, FileState | None]:
    """The files that the run changed, as they are on the disk."""
    present = evidence.run.workplace.tracker.present()
    return {path: present.get(unescape_name(path)) for path in evidence.changes}


def _asked_for(evidence: Evidence) -> str:
    return "\n".join([evidence.goals, *evidence.messages.values()])


def _open(evidence: Evidence, workplace: str) -> int:
    run = evidence.run
    name, role = render("proof.reviewer_name"), render("proof.reviewer_role")
    opened = FrameOpened(
        kind="review",
        name=name,
        role=role,
        depth=1,
        model=run.settings.verify_model,
        commands=_COMMANDS,
        workplace=workplace,
    )
    task = render("proof.review_goals", goals=_asked_for(evidence), rules=run.settings.constraints)
    return open_frame(run, opened, Told(kind="task", text=task), Persona(name, role))


def _requirements(frame: Frame, evidence: Evidence) -> tuple[Requirement, ...]:
    """Asked outside the frame's window, so that nothing of the work can shape the list."""
    rules = frame.run.settings.constraints
    said = ask(
        frame, render("proof.list", goals=_asked_for(evidence), rules=rules, most=MAX_REQUIREMENTS)
    )
    texts = _LIST_ITEM.findall(said.rpartition("</think>")[2]) or frame.run.settings.goals
    found = tuple(Requirement(text=one_line(text, 500)) for text in texts[:MAX_REQUIREMENTS])
    frame.run.recorder.record(
        Judged(layer="requirements", claim=evidence.claim, requirements=found)
    )
    return found


def _hand_over(
    frame: Frame,
    evidence: Evidence,
    requirements: Sequence[Requirement],
    answer: str,
    doubts: Sequence[str],
) -> None:
    clip, room = frame.run.tokens.clip, frame.task_tokens
    shown, ignored = _split_changes(evidence)
    earlier = evidence.last_review.requirements if evidence.last_review else ()
    text = render(
        "proof.review_work",
        requirements=[each.text for each in requirements],
        answer=clip(answer, room // 4),
        changes=clip(_changes(evidence, shown, room * 2), room // 2),
        ignored=listed([change.path for change in ignored], 10),
        originals=ORIGINALS
        if _lay_out_originals(evidence, frame.workplace, [*shown, *ignored])
        else "",
        unmet=[each for each in earlier if each.status == "unmet"],
        sources=list(frame.run.state.sources)[:30],
        doubts=doubts,
    )
    frame.run.recorder.record(Told(frame=frame.id, kind="task", text=text))


def _split_changes(evidence: Evidence) -> tuple[list[FileChange], list[FileChange]]:
    """Those that `diff` shows, and those that git ignores. What tools made comes last."""
    files = [
        change
        for path, change in evidence.run.state.changes.items()
        if change.before != change.after
        and ".git" not in path.split("/")
        and any(state and state.kind != "folder" for state in (change.before, change.after))
    ]
    files.sort(
        key=lambda c: (c.path.rpartition("/")[2] not in evidence.goals, is_clutter(c.path), c.path)
    )
    ignored = evidence.ignored
    return [c for c in files if c.path not in ignored], [c for c in files if c.path in ignored]


def _lay_out_originals(evidence: Evidence, copy: Workplace, changes: Sequence[FileChange]) -> bool:
    """As files, so that the reviewer's code can open them too. Returns whether there are any."""
    states = [(change.path, change.before) for change in changes if change.before]
    kept = [(p, s) for p, s in states if s.kind == "file" and s.kept and s.size <= MAX_FILE_BYTES]
    has_any = False
    for path, state in kept[:_ORIGINALS_KEPT]:
        with suppress(CommandError):
            name = f"{path}.old" if path == ".gitignore" else path
            put_files(evidence.run, copy, {f"{ORIGINALS}/{name}": state})
            has_any = True
    if has_any:
        # So that git and linters see only the work.
        with suppress(OSError), (copy.workspace.root / ORIGINALS / ".gitignore").open("xb") as file:
            file.write(b"*\n")
    return has_any


def _changes(evidence: Evidence, changes: Sequence[FileChange], characters: int) -> str:
    """Every file by name first, so that one long diff cannot hide the others."""
    names, diffs = [], []
    for change in changes[:_FILES_SHOWN]:
        verb = (
            "changed" if change.before and change.after else "made" if change.after else "deleted"
        )
        size = f", {size_text(change.after.size)}" if change.after else ""
        names.append(f"{change.path}: {verb}{size}")
        if not is_secret_name(change.path.rpartition("/")[2]) and (
            diff := _diff_of(evidence, change)
        ):
            diffs.append(evidence.run.environment.redact(diff))
    more = [f"and {len(changes) - _FILES_SHOWN:,} more"] if len(changes) > _FILES_SHOWN else []
    return "\n".join([*names, *more, *(clip_middle(d, characters // len(diffs)) for d in diffs)])


def _diff_of(evidence: Evidence, change: FileChange) -> str:
    """What the reviewer reads of one changed file. Empty if there is nothing to show."""
    states = (change.before, change.after)
    if by_meaning := readable_diff(change.path, *map(evidence.content, states)):
        return by_meaning
    old, new = (evidence.text(state) if state else None for state in states)
    return unified_diff(change.path, old, new) if old or new else ""


class _Verdicts:
    """A verdict counts only if it cites a step in which the reviewer tried something."""

    def __init__(self, frame: Frame, requirements: Sequence[Requirement]) -> None:
        self._frame, self._requirements = frame, requirements

    def accept(self, answer: str) -> None:
        lacking = self.read(answer)[1]
        tries = sum(result.name == "task_complete" for result in self._results())
        if lacking and tries < 2:
            raise CommandError(
                render("proof.verdicts_lacking", numbers=lacking, steps=self._steps())
            )

    def read(self, answer: str) -> tuple[tuple[Requirement, ...], list[int]]:
        """The requirements with their verdicts, and the numbers of those that have none."""
        lines, steps = (
            {int(found[0]): found[1:] for found in _VERDICT.findall(answer)},
            self._steps(),
        )
        judged, lacking = [], []
        for number, each in enumerate(self._requirements, 1):
            status, step, shown = lines.get(number, ("", "", ""))
            if step and int(step) in steps:
                said = {
                    "status": status.lower(),
                    "evidence": f"Step {step}: {one_line(shown, 600)}",
                }
            elif status.lower() == "unknown":
                said = {"evidence": one_line(shown, 600)}
            else:
                said = {"evidence": "The reviewer cited no step of its own."}
                lacking.append(number)
            judged.append(each.model_copy(update=said))
        return tuple(judged), lacking

    def _results(self) -> list[CallFinished]:
        results = self._frame.run.recorder.journal.find(CallFinished)
        return [result for result in results if result.frame == self._frame.id]

    def _steps(self) -> list[int]:
        tried = (r for r in self._results() if r.name in _COMMANDS and r.name != "write_to_file")
        return sorted({result.step for result in tried if result.status in ("ok", "error")})
