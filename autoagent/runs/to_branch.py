"""Making a copy's work a branch of the user's repository."""

from collections.abc import Sequence
from posixpath import splitext

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.events import ROOT
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import listed, one_line
from autoagent.engine.recorder import Recorder
from autoagent.runs.handover import Handover
from autoagent.runs.selection import folders_above, is_within
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.ranks import is_clutter
from autoagent.workplace.copies import services_in
from autoagent.workplace.copy_git import commit_rest
from autoagent.workplace.folder_merge import by_path, unit_of
from autoagent.workspace.git import git, ignored

_SUBJECT_CHARACTERS = 72


def to_branch(handover: Handover) -> None:
    copy, ledger, recorder = handover.copy, handover.ledger, handover.recorder
    name = recorder.state.started.settings.branch
    assert name
    if not copy.exists:
        raise AutoagentError(
            f"The copy of run {copy.run_folder.name} is gone. `diff` has its work."
        )
    entries = ledger.waiting()
    changes = [entry.change for entry in entries]
    work = {entry.change.path for entry in entries if entry.position not in ledger.by_check}
    net = {path: chain[-1] for path, chain in by_path(changes).items()}
    # A repository that the run made would be committed as a pointer to nowhere.
    inner = [
        p.removesuffix("/.git")
        for p, c in net.items()
        if p.endswith("/.git") and c.after and c.after.kind == "folder"
    ]
    droppings = [
        path for path in net if path not in work and _is_file(net[path]) and unit_of(path) == path
    ]
    without = [*inner, *droppings]
    # Git refuses to leave out by name what it ignores anyway.
    meant = ignored(copy.root, map(unescape_name, without))
    without = [path for path in without if unescape_name(path) not in meant]
    with services_in(handover.users, copy) as services:
        commit_rest(services.get(Sandbox), commit_message(recorder), without=without)
    plan = handover.move_refs(lambda _: handover.refs.for_branch(name))
    handover.branch = next(iter(plan.tips), None)
    _keep_the_rest(handover, [change for change in changes if change.path in work], inner)


def commit_message(recorder: Recorder, *, of_newest_task: bool = True) -> str:
    root = recorder.state.frames.get(ROOT) if of_newest_task else None
    task = root.task if root else recorder.state.started.settings.goals[0]
    first = recorder.environment.redact(task).strip().partition("\n")[0].replace("\0", "")
    subject = one_line(first, _SUBJECT_CHARACTERS)
    return f"{subject}\n\nWhat run {recorder.journal.folder.name} left uncommitted."


def _keep_the_rest(handover: Handover, changes: Sequence[FileChange], inner: Sequence[str]) -> None:
    """No commit of this repository holds an ignored file, or one in another repository."""
    root = handover.copy.root
    committed = set(git(root, "ls-files", "-z").split("\0"))
    net = by_path(changes)
    missing = [
        p
        for p, chain in net.items()
        if _is_file(chain[-1]) and unit_of(p) == p and unescape_name(p) not in committed
    ]
    others = {
        p: next((f for f in folders_above(p) if (root / unescape_name(f) / ".git").exists()), None)
        for p in missing
    }
    meant = ignored(root, (unescape_name(other or path) for path, other in others.items()))
    for path, other in others.items():
        name = other or path
        if unescape_name(name) not in meant and not (
            other and handover.refs.has_all_of(unescape_name(other))
        ):
            handover.problems[name] = f"Commit by hand, as the branch cannot hold it: {name}"
    # The check saw these. One of a kind that the project commits may be a part of the work.
    kinds = {splitext(path)[1] for path in committed} - {""}
    if needed := [
        p for p in missing if p in meant and splitext(p)[1] in kinds and not is_clutter(p)
    ]:
        handover.doubts.append(render("proof.not_on_branch", names=listed(needed, 5)))
    handover.keep([c for c in changes if c.path in others or is_within(c.path, inner)])


def _is_file(change: FileChange) -> bool:
    return bool(change.after and change.after.kind != "folder")
