"""Judging one step's tables and documents, and putting back those that it damaged."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from autoagent.core.commands import Effect
from autoagent.core.decoding import unescape_name
from autoagent.core.errors import CommandError
from autoagent.core.events import CallStarted, Compared
from autoagent.core.profile import PastCall
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import clip_middle, listed, suffix_of
from autoagent.documents.comparing import CELLS_ONLY, Comparison, Loss, copied_badly, is_comparable
from autoagent.documents.comparing.findings import HEADER_AGAIN, in_words
from autoagent.documents.comparing.intent import names_file, only_reads, saves_files, unasked
from autoagent.documents.delimited import is_delimited
from autoagent.engine.hooks import Attempted
from autoagent.engine.run import Run
from autoagent.engine.step_code import mark_of, put_back_before
from autoagent.proof.damage import compared, content_of, is_document_change, latest
from autoagent.proof.time_limit import time_for_files
from autoagent.snapshots.restore import EditedError, restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.own_writes import OwnWrites
from autoagent.workplace.place import TrackedWorkplace
from autoagent.workspace.checkout import uncommitted
from autoagent.workspace.git import Repository, ask_git

MAX_NEW_FILES, MAX_SOURCES = 20, 10
_FILES_LISTED, _FILES_TOLD, _DIFF_KEPT = 5_000, 5, 3_000
_FINDS_FILES = re.compile(r"glob|listdir|iterdir|scandir|os\.walk|\*\.\w")
_RUNS_GIT = re.compile(r"""(?<![\w.-])git[ "']""")
_RETYPES = "write_to_file"


@dataclass
class Step:
    run: Run
    place: TrackedWorkplace
    history: Sequence[PastCall]
    call: Attempted
    inner: Sequence[Attempted]
    code: str
    """All that tells what it meant to do."""
    own_code: str
    has_failed: bool

    def check(self) -> tuple[str, bool]:
        """What the model must hear, and whether any file was put back."""
        changes = [c for c in self.place.changes_so_far() if is_document_change(c)]
        self._known, self._put_back = latest(self.run.state), dict[str, str]()
        self._changed = {change.path: change for change in changes}
        made = [change for change in changes if not self._first(change).before]
        with time_for_files(self.run):
            told = {c.path: self._check_users(c) for c in changes if self._first(c).before}
            told |= {c.path: self._check_made(c) for c in made[:MAX_NEW_FILES]}
        texts = [told[path] for path in sorted(told, key=lambda p: p not in self._put_back)]
        texts = list(filter(None, texts))
        if (more := len(texts) - _FILES_TOLD) > 0:
            texts[_FILES_TOLD:] = [render("damage.more", count=more)]
        if self._put_back:
            texts.append(self._cure(others_stand=len(changes) > len(self._put_back)))
            self._tell_user()
        return "\n".join(texts), bool(self._put_back)

    @cached_property
    def _started(self) -> CallStarted:
        """Only one tracked call is under way at a time."""
        return [c.started for c in list(self.run.state.calls.values()) if c.started.tracked][-1]

    @cached_property
    def _snapshots(self) -> Snapshots:
        return self.place.services.get(Snapshots)

    def _is_by_commands(self, path: str) -> bool:
        """Only our own commands wrote it, and they write what they are told to."""
        workspace = self.place.workspace
        if self.place.sandbox.has_guard:
            is_by_code = workspace.root / unescape_name(path) in workspace.watchers.written_by_code
        else:
            is_by_code = saves_files(self.own_code)
        calls = self.inner if self.inner and not is_by_code else [self.call]
        return all(c.command.is_built_in and c.command.effect is not Effect.EXECUTE for c in calls)

    def _is_given(self, path: str, command: str) -> bool:
        calls = (call for call in (self.call, *self.inner) if call.command.name == command)
        return any(names_file(str(call.args.get("file")), path) for call in calls)

    def _harm(self, change: FileChange, found: Comparison) -> list[Loss]:
        path, losses = change.path, list(found.losses.values())
        if self._is_by_commands(path):
            if not self._is_given(path, _RETYPES):
                return []
            losses = [loss for loss in losses if loss.way == "value"]
        elif losses and not saves_files(self.code) and self._is_in_git(path):
            return []
        elif losses and self._is_users_content(change):
            losses = [loss for loss in losses if loss.way != "value"]
        return unasked(losses, self._intent, has_failed=self.has_failed)

    @property
    def _intent(self) -> str:
        """A text that was typed out holds each of its slips, and asks for none."""
        return "" if self.call.command.name == _RETYPES else self.code

    def _is_in_git(self, path: str) -> bool:
        """The step checked it out or committed it. To put it back would undo half of that."""
        repository = self.place.workspace.repository if _RUNS_GIT.search(self.code) else None
        return bool(repository and _is_stored(repository, path))

    def _is_users_content(self, change: FileChange) -> bool:
        """It is a copy of another file as the user left it, so its values are the user's own."""
        changes = {c.path: c for c in self.place.changes_so_far()} | self.run.state.changes
        states = {**self.place.tracker.present(), **{p: c.before for p, c in changes.items()}}
        return any(s and change.after and s.digest == change.after.digest for s in states.values())

    def _first(self, change: FileChange) -> FileChange:
        return self.run.state.changes.get(change.path, change)

    def _record(self, path: str, **fields: Any) -> None:
        started = self._started
        self.run.recorder.record(
            Compared(frame=started.frame, step=started.step, path=path, **fields)
        )

    def _check_users(self, change: FileChange) -> str:
        path, first = change.path, self._first(change).before
        if not self._may_be_own(change):
            return ""
        if first and change.after and first.digest == change.after.digest:
            self._record(path)
            return ""
        try:
            found = compared(self._snapshots, path, change.before or first, change.after)
            harm = self._harm(change, found)
            if harm and not self._insists(path, harm) and self._restore(change, harm, found):
                return render("damage.put_back", file=path, lost=in_words(harm))
            is_first = change.before in (first, None)
            whole = found if is_first else compared(self._snapshots, path, first, change.after)
        except CommandError as error:
            self._record(path, summary=render("damage.not_compared", why=error))
            return ""
        earlier = self._known[path].unasked if path in self._known else ()
        keys = {*earlier, *(loss.key for loss in harm)}
        lost = [loss for loss in whole.losses.values() if loss.key in keys]
        is_slip = found.counts[HEADER_AGAIN, "added"] or (
            found.counts["column", "added"] and self._is_given(path, "edit_file")
        )
        is_quiet = self._is_by_commands(path) and not (is_slip or self._is_given(path, _RETYPES))
        news = [] if is_quiet else found.news
        for loss in lost:  # It would be named twice.
            del whole.counts[loss.kind, "removed"]
        self._record(path, summary=whole.summary, lost=in_words(lost), unasked=_keys(lost))
        return render("damage.stands", file=path, lost=in_words(harm), news=news)

    def _may_be_own(self, change: FileChange) -> bool:
        """False for what the user has saved meanwhile, which is none of our business."""
        if self.place.copy or self.place.services.get(OwnWrites).has_written(change):
            return True
        is_named = names_file(self.code, change.path) or self._is_meant(change.path)
        if self.call.command.is_built_in and self.place.sandbox.has_guard:
            # The guard sees every write, but not a new file where the old one was moved away.
            moved = (c.after.digest for c in self._changed.values() if c.after)
            was_moved = not change.before or change.before.digest in moved
            return is_named and (was_moved or bool(re.search(r"\b(?:mv|rename|move)\b", self.code)))
        may_write = saves_files(self.code) or not self.call.command.is_built_in
        return is_named and may_write and not only_reads(self.code, PurePosixPath(change.path).name)

    def _is_meant(self, path: str) -> bool:
        """By a name that an earlier step gave, or by a search for such files."""
        name = PurePosixPath(path)
        is_found = _FINDS_FILES.search(self.code) and name.suffix in self.code
        return bool(is_found) or names_file(self._earlier, name.name)

    @cached_property
    def _earlier(self) -> str:
        return " ".join(
            str(value)[:20_000] for call in self.history for value in call.args.values()
        )

    def _insists(self, path: str, harm: Sequence[Loss]) -> bool:
        started, mark = self._started, mark_of(self.own_code)
        told = put_back_before(self.run.state, started.frame, started.step, mark)
        if "code" in self.call.args:  # After other cells, the same words save something else.
            cells = (c.result for c in self.history if c.result.name == self.call.command.name)
            last = max((cell.step for cell in cells), default=0)
            told = [each for each in told if each.step >= last]
        return any(each.path == path and {*each.unasked} >= {*_keys(harm)} for each in told)

    def _is_surely_own(self, change: FileChange) -> bool:
        place, writes = self.place, self.place.services.get(OwnWrites)
        if place.copy:
            return True
        if writes.has_written(change):
            return not writes.is_shared(change)
        if self.call.command.is_built_in and place.sandbox.has_guard:
            return False
        # Nobody saw who wrote it, so the step must name it, and no Office program have it open.
        file = place.workspace.root / unescape_name(change.path)
        locks = (
            f"~${file.name}",
            f"~${file.name[1:]}",
            f"~${file.name[2:]}",
            f".~lock.{file.name}#",
        )
        is_open = any(os.path.lexists(file.with_name(lock)) for lock in locks)
        return names_file(self.code, change.path) and not is_open

    def _restore(self, change: FileChange, harm: Sequence[Loss], found: Comparison) -> bool:
        copy = self.place.copy
        if not (change.before and self._is_surely_own(change)) or self._is_in_git(change.path):
            return False
        rescue = copy.folder / "unwanted" if copy else self.place.rescue_folder
        try:
            if restore(self._snapshots, [change], force=False, rescue=rescue).not_restored:
                return False
        except EditedError:  # It was saved again while we compared.
            return False
        self._put_back[change.path] = lost = in_words(harm)
        diff = clip_middle("\n".join([f"--- a/{change.path}", *found.lines]), _DIFF_KEPT)
        mark = mark_of(self.own_code)
        self._record(change.path, put_back=mark, lost=lost, unasked=_keys(harm), diff=diff)
        return True

    def _cure(self, *, others_stand: bool) -> str:
        suffixes = [suffix_of(path) for path in self._put_back]
        return render(
            "damage.cure",
            has_csv=any(map(is_delimited, suffixes)),
            has_workbook=any(s.startswith(".xl") and s not in CELLS_ONLY for s in suffixes),
            has_other_workbook=any(suffix in CELLS_ONLY for suffix in suffixes),
            has_text=any(suffix.startswith((".do", ".pp", ".po")) for suffix in suffixes),
            others_stand=others_stand,
            has_commands=any(
                names_file(str(call.args), path) for call in self.inner for path in self._put_back
            ),
        )

    def _tell_user(self) -> None:
        if not self.place.copy:
            names, folder = listed(list(self._put_back), _FILES_TOLD), self.place.rescue_folder
            step = self._started.step
            self.run.recorder.tell_user(
                render("damage.notice", step=step, names=names, folder=folder)
            )

    def _check_made(self, change: FileChange) -> str:
        """Nothing of the user's is gone here, so the file stays, and the model is told."""
        path, known = change.path, self._known.get(change.path)
        is_exact = self._is_by_commands(path) and not self._is_given(path, _RETYPES)
        if (is_exact and not (known and known.lost)) or not self._may_be_made(change):
            return ""
        sources = dict(self._sources(path, known.sources if known else ()))
        try:
            losses = (
                copied_badly(path, content_of(self._snapshots, path, change.after), sources)
                if sources
                else []
            )
        except CommandError:
            return ""
        told, asked = ({*known.unasked}, {*known.asked}) if known else (set(), set())
        new = [loss for loss in losses if loss.key not in told | asked]
        harm = [] if is_exact else unasked(new, self._intent)
        lost = [loss for loss in losses if loss.key in told or loss in harm]
        if losses or known:
            names = tuple(dict.fromkeys(loss.source for loss in losses))
            rest = _keys([loss for loss in losses if loss not in lost])
            self._record(path, lost=in_words(lost), unasked=_keys(lost), asked=rest, sources=names)
        if not harm:
            return ""
        return render(
            "damage.copied",
            file=path,
            sources=listed(list(dict.fromkeys(loss.source for loss in harm)), _FILES_TOLD),
            lost=in_words(harm),
            has_values=any(loss.way == "value" for loss in harm),
        )

    def _may_be_made(self, change: FileChange) -> bool:
        """A new file that the step has no word of may be the user's export."""
        name = PurePosixPath(change.path)
        return (
            bool(self.place.copy)
            or name.suffix in self.code
            or names_file(self._earlier, name.name)
        )

    def _sources(self, path: str, known: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """The user's files that it may be made from, even if the run has since deleted them."""
        changes = self._changed | self.run.state.changes
        names = [n for n in dict.fromkeys([*known, *self._listing, *changes]) if is_comparable(n)]
        names = [n for n in names if n != path and (n not in changes or changes[n].before)]
        named = [n for n in names if n in known or names_file(self.code, n)]
        for name in (named or list(filter(self._is_meant, names)))[:MAX_SOURCES]:
            state = self.place.tracker.state_of(name) or (name in changes and changes[name].before)
            with suppress(CommandError):
                yield name, content_of(self._snapshots, name, state or None)

    @cached_property
    def _listing(self) -> list[str]:
        return self.place.workspace.listing(_FILES_LISTED)


def _is_stored(repository: Repository, path: str) -> bool:
    """Whether git holds this file's present content, in a commit, the index or a stash."""
    top, name = repository.top, repository.prefix + unescape_name(path)
    blob = ask_git(top, "hash-object", "--no-filters", "--", name).strip()
    if blob and ask_git(top, "cat-file", "-t", blob):
        return True
    # Git may have changed its line ends on the way out.
    return bool(ask_git(top, "ls-files", "--", name)) and path not in uncommitted(repository)


def _keys(losses: Sequence[Loss]) -> tuple[str, ...]:
    return tuple(loss.key for loss in losses)
