"""Noticing when a run sees private data. The gate records what this finds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from autoagent.core.address_keys import key_of
from autoagent.core.commands import Command, Effect
from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.services import Services
from autoagent.core.settings import Option, Settings
from autoagent.core.text import one_line
from autoagent.engine.file_addresses import FileAddresses
from autoagent.engine.recorder import Recorder
from autoagent.engine.user_files import UserFiles
from autoagent.memory import Memories
from autoagent.snapshots.store import Tracker
from autoagent.workspace.globs import NamePattern
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import Workspace

# Each lets code read more of the user's than the workspace.
_GRANTS = ("allow_read", "allow_write", "env", "no_sandbox")
# A note may be clipped where it is shown, so it is known by its start.
_NOTE_START = 30


class Privacy:
    def __init__(self, recorder: Recorder, services: Services, tracker: Tracker) -> None:
        self._recorder, self._services, self._tracker = recorder, services, tracker
        self._found = ""
        self._previews = self._checks = self._notes = 0
        """How many of those that the state lists have been looked at."""

    @cached_property
    def files(self) -> UserFiles:
        root, home = self._services.get(Workspace).root, self._services.get(Home)
        return UserFiles(root, home, self._recorder, self._tracker)

    @cached_property
    def _addresses(self) -> FileAddresses:
        return FileAddresses(self.files, self._recorder, self._services)

    @property
    def seen(self) -> str:
        """The first private data that the run saw, in words for the user; empty if none."""
        return self._recorder.state.footprint.private or self._found

    def catch_up(self) -> None:
        """Take in what the model was shown without a command of its own."""
        if self.seen:
            return
        given = self._recorder.state.given
        previews, checks, notes = given.previews, given.checks, len(given.notes)
        if guides := self._services.get(Instructions).guides:
            self._see(guides[0].name)
        elif checks > self._checks:
            self._see(self._open_to_code())
        elif previews > self._previews:
            self._see(self.files.first_private(Path(), lambda _: True))
        if notes > self._notes:
            self._see(self._note_in(given.notes[self._notes : notes]))
        self._previews, self._checks, self._notes = previews, checks, notes

    def before_call(self, command: Command, *, tracked: bool) -> None:
        """Code counts as having read all that it can, before it can send any of it."""
        if tracked:
            self.files.take_stock()
            if command.effect is Effect.EXECUTE:
                self.files.before_code()
        if self.seen:
            return
        if not command.is_built_in and command.changes_files:
            self._see(f"the result of {command.name}")
        elif command.effect is Effect.EXECUTE:
            self._see(self._open_to_code(tracked=tracked))

    def after_call(
        self,
        command: Command,
        args: Mapping[str, Any],
        changes: Sequence[FileChange],
        runs: Collection[str],
        workspace: Workspace,
    ) -> None:
        """`runs` made the memories that it showed. A reviewer's `workspace` is a copy."""
        if self.seen:
            return
        if not command.is_built_in:
            self._see(f"the result of {command.name}")
        elif runs and not self._private_runs().isdisjoint(runs):
            self._see("a memory of an earlier run")
        # An edit shows the lines around it, and a reviewer is shown what any change removed.
        self._see(self.files.private_among(changes))
        with suppress(CommandError, OSError):
            self._see(self._named(command, args, changes, workspace))

    def was_given(self, address: str, checkpoint: Callable[[], None]) -> bool:
        is_known = key_of(address) in self._recorder.state.given.keys
        return is_known or self._addresses.holds(address, checkpoint)

    def _see(self, what: str | None) -> None:
        if what and not self._found:
            self._found = one_line(what, 100)

    def _named(
        self,
        command: Command,
        args: Mapping[str, Any],
        changes: Sequence[FileChange],
        workspace: Workspace,
    ) -> str | None:
        """The user's file whose content a result, or an error, may show."""
        own = {change.path for change in changes}
        if "directory" in command.parameters and args.get("text"):
            top = workspace.resolve(str(args.get("directory", "."))).relative_to(workspace.root)
            pattern = NamePattern(args.get("pattern") and str(args["pattern"]), str(top))
            return self.files.first_private(top, lambda n: n not in own and pattern.matches(n))
        if "sql" in args:  # It may name any table, and an error shows cells too.
            return self.files.first_private(Path(), lambda name: name not in own)
        if "file" not in args:
            return None
        if workspace.skill_folder_of(name := str(args["file"])):
            return name
        path = workspace.resolve(name).relative_to(workspace.root)
        # The path may lead on into an archive.
        holder = next((p for p in (path, *path.parents) if (self.files.root / p).is_file()), None)
        return self.files.first_private(holder, lambda name: name not in own) if holder else None

    def _open_to_code(self, *, tracked: bool = False) -> str | None:
        settings, workspace = self._services.get(Settings), self._services.get(Workspace)
        if name := self.files.first_private(Path(), lambda _: True, tracked=tracked):
            return name
        if grant := next((name for name in _GRANTS if getattr(settings, name)), None):
            return f"what {Option(grant)} lets code read"
        repository = workspace.repository
        if repository and (repository.top != workspace.root or repository.lies_outside):
            return "the repository around the workspace"
        # The sandbox's home lasts from run to run.
        if self.files.other_runs().private(with_code=True):
            return "what an earlier run's code may have kept"
        return None

    def _note_in(self, texts: Sequence[str]) -> str | None:
        if not (runs := self._private_runs()):
            return None
        shown = " ".join(" ".join(texts).split())
        with suppress(AutoagentError):
            notes = self._services.get(Memories).newest("note")
            starts = (" ".join(n.text.split())[:_NOTE_START] for n in notes if n.run in runs)
            if not any(start in shown for start in starts):
                return None
        return "a note of an earlier run"

    def _private_runs(self) -> set[str]:
        # Nobody here knows what the writer of a shared note had seen.
        runs = self._services.get(Memories).sharing_runs() - {self._recorder.journal.folder.name}
        if (self._services.get(Home).of_workspace(self.files.root) / "memory").exists():
            runs |= self.files.other_runs().private()
        return runs
