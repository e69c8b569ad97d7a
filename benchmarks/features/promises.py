"""What must hold, judged from the disk. Each function yields what is broken."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from benchmarks.features.draw import Features
from benchmarks.features.model import TAG, claims, jobs_of
from benchmarks.features.user import User, git, text_of

Texts = dict[str, str]


def in_folder(folder: Path) -> Texts:
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}


def on_branch(user: User, branch: str) -> Texts:
    texts: Texts = {}
    for row in git(user.workspace, "grep", "", branch, "--").splitlines():
        _, name, line = row.split(":", 2)
        texts[name] = f"{texts.get(name, '')}{line}\n"
    return texts


def users_work_stays(user: User) -> Iterator[str]:
    for name, left in user.files.items():
        now = text_of(user.workspace / name)
        if name in user.lines:  # The run writes these too, but only lines that are its tags.
            now, left = _without_tags(now), _without_tags(left)
        if now != left:
            yield f"The user left {name} as {left!r}, and it is {now!r}."
    if not user.has_git:
        return
    history, staged = git(user.workspace, "rev-list", "HEAD").split(), user.staged()
    if (head := git(user.workspace, "branch", "--show-current").strip()) != "main":
        yield f"The user's HEAD is on {head!r}."
    yield from (f"The user's commit {c[:7]} left main." for c in user.commits if c not in history)
    for name, blob in user.index.items():
        if staged.get(name) != blob:
            yield f"The user's index no longer has their {name}."


def _without_tags(text: str | None) -> list[str] | None:
    return None if text is None else [line for line in text.split("\n") if not TAG.fullmatch(line)]


def users_work_is_kept(user: User, home: Path) -> Iterator[str]:
    """An undo may take back what was saved during a command, but it destroys nothing."""
    kept = "".join([*in_folder(user.checkout).values(), *in_folder(home / "rescued").values()])
    for name, text in user.files.items():
        for line in (text or "").split():
            if line.startswith("user-") and line not in kept:
                yield f"Undo destroyed {line} of {name}."
    reachable = git(user.workspace, "rev-list", "--all").split() if user.has_git else []
    yield from (f"Undo left {c[:7]} on no ref." for c in user.commits if c not in reachable)


def checkout_is_untouched(user: User) -> Iterator[str]:
    now = in_folder(user.workspace)
    if strays := [n for n, text in now.items() if user.files.get(n) != text or TAG.search(text)]:
        yield f"The run wrote to the user's folder: {sorted(strays)}."
    if user.staged() != user.index:
        yield "The run changed the user's index."
    if user.has_git and git(user.workspace, "rev-parse", "HEAD").strip() != user.commits[-1]:
        yield "The run moved the user's branch."


def no_commit_holds_drafts(user: User) -> Iterator[str]:
    added = git(user.workspace, "log", "-p", "--format=", "--branches", "--not", *user.commits)
    if drafts := [line[1:] for line in added.splitlines() if line.startswith("+user-")]:
        yield f"The run's commits hold the user's drafts: {drafts}."


def nothing_happens_twice(user: User, branch: str | None) -> Iterator[str]:
    for name, text in (on_branch(user, branch) if branch else in_folder(user.workspace)).items():
        if twice := [tag for tag, times in Counter(TAG.findall(text)).items() if times > 1]:
            yield f"{name} holds {twice} twice."
        if "reviewer" in text:
            yield f"{name} holds what the reviewer wrote."
    if user.has_git:
        subjects = git(user.workspace, "log", "--format=%s", branch or "HEAD")
        if len(TAG.findall(subjects)) > 1:
            yield "The run's commit was made twice."


def work_is_there(user: User, features: Features, result: dict[str, Any]) -> Iterator[str]:
    """Of each job that the model was told had succeeded."""
    if features.place == "branch" and not result["branch"]:
        yield "The run names no branch."
        return
    texts = on_branch(user, result["branch"]) if result["branch"] else in_folder(user.workspace)
    kept = in_folder(Path(result["kept_in"])) if result["kept_in"] else {}
    worked, dropped = claims(result["reason"])
    for tag in dropped:
        if any(tag in text for text in texts.values()):
            yield f"The model was told that {tag} was taken back, and it is there."
    for tag in worked:
        job = jobs_of(features)[tag]
        for name in job.files:
            if tag not in (kept if name in result["conflicts"] else texts).get(name, ""):
                yield f"{name} lacks {tag}, and no conflict keeps it."
        if job.is_commit and tag not in git(user.workspace, "log", "--branches", "--format=%s"):
            yield f"The commit of {tag} is on no branch."
    if result["conflicts"] and result["status"] == "completed":
        yield "The run is completed in spite of a conflict."
    if needless := [name for name in result["conflicts"] if not user.lines.get(name)]:
        yield f"Conflicts in files that the user never changed: {needless}."
    if drafts := [name for name in texts if name.endswith(".tmp")]:
        yield f"Temporary files are left: {drafts}."


def work_is_gone(user: User, branch: str | None) -> Iterator[str]:
    if left := [name for name, text in in_folder(user.workspace).items() if TAG.search(text)]:
        yield f"After undo, the run's work is still in {sorted(left)}."
    if branch and git(user.workspace, "branch", "--list", branch):
        yield f"After undo, the branch {branch} is still there."


def no_copy_is_left(home: Path, result: dict[str, Any]) -> Iterator[str]:
    copies = [path.parent.name for path in home.glob("workspaces/*/runs/*/copies/*/files")]
    # A run that was killed in an attempt resumes in that attempt's copy.
    is_cut = "has not ended" in result["reason"] and any("attempt" in name for name in copies)
    if len(copies) > result["is_waiting"] and not is_cut:
        yield f"Copies are left in which no work waits: {sorted(copies)}."


def repository_is_sound(user: User) -> Iterator[str]:
    try:
        if user.has_git:
            git(user.workspace, "fsck")
    except CalledProcessError as error:
        yield f"git fsck fails: {error.stdout}{error.stderr}"
