"""Choosing where a run works, and giving it or one of its attempts that place."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from autoagent.app.inbox import hear
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import RunStarted
from autoagent.core.home import Home
from autoagent.core.services import Services
from autoagent.core.settings import Option, Settings
from autoagent.engine.guard_hook import GuardHook
from autoagent.engine.recorder import Recorder
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.run import Run
from autoagent.proof.damage_hook import DamageHook
from autoagent.proof.formula_values import FormulaValues
from autoagent.runs.deliver import settle_interrupted
from autoagent.runs.inbox import Inbox
from autoagent.sandbox.process import Checkpoint
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Branch, Copy, make_copy, measure, plan_copy, services_in
from autoagent.workplace.place import TrackedWorkplace, Workplace
from autoagent.workplace.refs import HEADS, clashes
from autoagent.workspace.checkout import git_without_filters
from autoagent.workspace.git import Repository, ask_git
from autoagent.workspace.inputs import copy_input
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import Workspace


def refuse_unfit(users: Services, *, is_new: bool) -> None:
    """Before anything is copied or written."""
    settings, workspace = users.get(Settings), users.get(Workspace)
    if (settings.best_of or 1) > 1:
        if (settings.attempts or 1) > 1:
            raise UsageError("Choose one of ", Option("attempts"), " and ", Option("best_of"))
        if not settings.continuous:
            raise UsageError(
                Option("best_of"), " cannot ask for each attempt. Add ", Option("continuous")
            )
    flags = [name for name in ("copy", "hold", "branch") if getattr(settings, name)]
    flags += [name for name in ("attempts", "best_of") if (getattr(settings, name) or 1) > 1]
    if flags and settings.leave_running:
        raise UsageError(
            Option(flags[0]),
            " works on a copy, which is removed at the end. Drop ",
            Option("leave_running"),
        )
    top = workspace.repository.top if workspace.repository else workspace.root
    for path in (Path(name).resolve() for name in settings.allow_write if flags):
        if path.is_relative_to(top) and not path.is_relative_to(workspace.root):
            raise UsageError(
                Option(flags[0]),
                f" brings back only the workspace, so it cannot write {path}. Use ",
                Option("workspace", str(top)),
            )
    if settings.branch is not None and is_new:
        refuse_branch(workspace.repository, workspace.root, settings.branch)
        for file in (
            real
            for name in settings.files
            if (real := Path(name).resolve()).is_relative_to(workspace.root)
        ):
            words = ("--literal-pathspecs", "status", "--porcelain", "-uno", "--", str(file))
            if git_without_filters(top, *words):
                raise UsageError(
                    f"{file} has uncommitted changes, and ",
                    Option("branch"),
                    " starts from the last commit. Commit them, or name a copy of it with ",
                    Option("files"),
                )


def refuse_branch(repository: Repository | None, workspace: Path, name: str) -> None:
    flag = Option("branch")
    if repository is None:
        raise UsageError(
            flag,
            f" needs a git repository, and {workspace} is part of none. Name one with ",
            Option("workspace"),
            ", or use ",
            Option("copy"),
        )
    if (
        "\0" in name
        or ask_git(repository.top, "check-ref-format", "--branch", name) != f"{name}\n"
        or name == "@"
    ):
        raise UsageError(flag, f' cannot be "{name}": git takes no such name for a branch.')
    if not ask_git(repository.top, "rev-parse", "-q", "--verify", "HEAD"):
        raise UsageError(flag, f" starts from the last commit, and {repository.top} has none yet.")
    if repository.prefix and not ask_git(
        repository.top, "--literal-pathspecs", "ls-tree", "HEAD", repository.prefix
    ):
        raise UsageError(flag, f" starts from the last commit, which has nothing in {workspace}.")
    refs = ask_git(repository.top, "for-each-ref", "--format=%(refname)", HEADS).splitlines()
    if taken := clashes(HEADS + name, refs):
        raise UsageError(
            f"The branch {taken[0].removeprefix(HEADS)} exists already. Give another name with ",
            flag,
        )


def copy_for(users: Services, recorder: Recorder, checkpoint: Checkpoint) -> Copy | None:
    """The one that the run has been working in, or a new one, or `None` to work in place."""
    settings, folder = users.get(Settings), recorder.journal.folder
    if recorder.state.has_begun:
        settle_interrupted(recorder, users.get(Home))
    delivery = recorder.state.delivery
    if delivery.copy:
        return existing(Copy(folder, Path(settings.workspace), delivery.copy))
    if delivery.attempts:
        return None
    copy = plan_copy(users, folder, f"work-{len(delivery.copies) + 1}")
    if settings.wants_attempts:
        measure(users, copy, checkpoint, (settings.best_of or 1) + settings.wants_copy)
    if not settings.wants_copy:
        return None
    if recorder.state.calls:  # It was killed while it worked in place.
        with ExitStack() as closing:
            close_open_calls(recorder, workplace_in(users, None, recorder, closing).tracker)
    if not settings.branch:
        make_copy(users, copy, checkpoint)
        return copy
    first = next(iter(recorder.journal.find(RunStarted)), None)
    files = [Path(file) for file in (first.settings if first else settings).files]
    make_copy(users, copy, checkpoint, _branch(users, settings.branch, delivery.branch, files))
    for file in files if first else ():
        with suppress(UsageError):
            copy_input(copy.relocation.inside(file.resolve()), copy.root)
    return copy


def _branch(users: Services, name: str, ref: str | None, files: Sequence[Path]) -> Branch:
    root = users.get(Workspace).root
    if ref and not ask_git(root, "rev-parse", "-q", "--verify", ref):
        ref = None  # It was undone, or merged and deleted.
    kept = [real if (real := f.resolve()).is_relative_to(root) else root / f.name for f in files]
    kept += [(root / skill.file).parent for skill in users.get(Instructions).skills]
    return Branch(name, ref, [path for path in kept if root in path.parents])


def copy_inputs(place: Workplace) -> list[str]:
    """Put what `-f` names in the workspace, and return its names there."""
    files = [Path(file) for file in place.users.get(Settings).files]
    if copy := place.copy:
        real = ((file, Path(os.path.realpath(file))) for file in files)
        files = [
            copy.relocation.inside(r) if r.is_relative_to(copy.workspace) else f for f, r in real
        ]
    return [place.workspace.copy_in(file) for file in files]


def existing(copy: Copy) -> Copy:
    if not copy.exists:
        run = copy.run_folder.name
        raise AutoagentError(
            f"The copy that run {run} worked in is gone. Keep its work with "
            f"`autoagent apply {run}`, or drop it with `autoagent undo {run}`. Then resume."
        )
    return copy


def workplace_in(
    users: Services, copy: Copy | None, recorder: Recorder, closing: ExitStack
) -> TrackedWorkplace:
    folder = recorder.journal.folder
    services = closing.enter_context(services_in(users, copy)) if copy else users
    tracker = services.get(Snapshots).tracker(copy.folder if copy else folder)
    closing.callback(tracker.close)
    return TrackedWorkplace(
        Workplace(services, users, copy),
        tracker,
        recorder.tell_user,
        lambda: f"{folder.name}-step-{recorder.state.steps}",
    )


def with_hooks(run: Run, closing: ExitStack) -> Run:
    run.hooks = [GuardHook(run, closing), DamageHook(run), FormulaValues(run)]
    run.hear = partial(hear, run, Inbox(run.recorder.journal.folder))
    return run


def run_in(run: Run, copy: Copy, recorder: Recorder, closing: ExitStack) -> Run:
    """The same run, under the same caps, for one attempt."""
    own = replace(
        run,
        recorder=recorder,
        workplace=workplace_in(run.workplace.users, copy, recorder, closing),
        threads=run.threads.child(),
        reserved=run.reserved.shared(),
        briefed=set(run.briefed),
        is_warm=False,
    )
    return with_hooks(own, closing)
