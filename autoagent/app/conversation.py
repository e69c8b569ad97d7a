"""A conversation: one run that stays alive between the user's messages. It has no terminal.

Each turn is a resume of the run, which is locked only meanwhile. So `diff`, `report` and `undo`
work on it from elsewhere, and a kill loses nothing but what was alive.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from autoagent.app import launch
from autoagent.app.agent import nobody_to_ask, with_files
from autoagent.app.assembly import user_skills
from autoagent.app.attachments import Attachment, attach, resolved
from autoagent.app.live_parts import LiveParts
from autoagent.app.tool_servers import HostServers
from autoagent.app.turns import standing_turns
from autoagent.config.options import (
    FIXED_ON_RESUME,
    read_options,
    refuse_fixed_changes,
    settings_for_resume,
    settings_for_start,
    with_login_set_aside,
)
from autoagent.config.sources import home_of, load_environment
from autoagent.core import events as ev
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.prompts import render
from autoagent.core.settings import FOR_JOBS, SETTINGS, Option, Settings
from autoagent.core.text import listed
from autoagent.engine.hooks import Hook
from autoagent.engine.policy import Approver
from autoagent.engine.recorder import Recorder
from autoagent.engine.run import Run
from autoagent.engine.state import RunState
from autoagent.engine.threads import Threads
from autoagent.engine.tracking import record_background
from autoagent.journal.runs import find_run, locked
from autoagent.journal.store import Journal
from autoagent.models.pool import Models
from autoagent.runs.apply import Application, apply
from autoagent.runs.inbox import Inbox
from autoagent.runs.location import refuse_other_workspace
from autoagent.runs.result import Result, result_of
from autoagent.runs.revert import Undo
from autoagent.runs.undo import undo
from autoagent.sandbox.cells import Kernels
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.instructions import Instructions, Skill

__all__ = ["Attachment", "Conversation", "UndoneTurn"]


@dataclass(frozen=True)
class UndoneTurn:
    files: Undo
    stopped: list[str]
    """The command lines of the processes that were ended."""
    lost_variables: bool


class Conversation:
    """Takes what `Agent` takes, but for the goals. With `run`, it goes on with that stored run.

    `approve` may also return `ALWAYS`, which allows the approval's `kind` from then on. Commands
    that only read run unasked. The methods raise `AutoagentError`, and the conversation goes on.
    Any thread may call them, one at a time; `cancel` and `tell` at any time.
    """

    def __init__(
        self,
        run: str | None = None,
        *,
        commands: Iterable[Command] = (),
        on_event: Callable[[ev.Event], None] | None = None,
        approve: Approver | None = None,
        ask: Callable[[str, str], str | None] | None = None,
        environment: Environment | None = None,
        hooks: Sequence[Hook] = (),
        servers: HostServers = (),
        **options: Any,
    ) -> None:
        self._commands, self._approve, self._ask = list(commands), approve, ask
        self._listener = on_event or (lambda _: None)
        self._given = {"continuous": not approve, **read_options(options)}
        self._hooks, self._servers = hooks, servers
        self._environment = environment or load_environment(self._warn)
        self._home = home_of(self._environment)
        if run is None:  # A stored run keeps its own settings.
            names = SETTINGS.keys() - {"goals"}
            self._given = with_files(self._given, self._environment, self._warn, names)
        self._given = with_login_set_aside(self._given, self._environment)
        self._parts, self._busy = LiveParts(self._begin), threading.Lock()
        self._threads = Threads()
        self._attachments: Sequence[Attachment] = ()
        self._news: list[str] = []
        """For the model, at the next turn."""
        self._notices: set[str] = set()
        self._is_starting = self._knows_rules = False
        self._is_ours = False
        """The run's last turn was here, so its copy is ours to merge."""
        self._position = 0
        """The end of the journal, as we left it."""
        self._processes_before: list[int] = []
        """For each turn in the present workplace, how many had been started before it."""
        self.workspace = Path(self._given.get("workspace", Settings.workspace)).resolve()
        self.folder: Path | None = None
        """The run's. There is none before the first turn, or once that is undone."""
        self._opened_with: Settings | None = None
        """Those of the stored run. They also hold for one that begins in its place."""
        if run is not None:
            self._open(find_run(self._home, run, self.workspace))

    @property
    def run(self) -> str | None:
        return self.folder.name if self.folder else None

    @property
    def processes(self) -> list[str]:
        """The command lines of those that run in the background."""
        return [each.title for each in self._parts.processes if each.is_running]

    @property
    def has_private_ports(self) -> bool:
        """Whether the user needs `open_port` to reach a server."""
        space = self._parts.place.sandbox.space if self._parts.place else None
        return bool(space and space.is_private and not space.opened)

    def open_port(self, port: int) -> None:
        """Let the user reach a background server at 127.0.0.1, until the sandbox ends."""
        if not (self.processes and self._parts.place and self._parts.place.sandbox.space):
            raise UsageError("No process runs in the background.")
        self._parts.place.sandbox.space.open_port(port)

    def skills(self) -> list[Skill]:
        """Those that a message starts with `/name`."""
        if place := self._parts.place:
            return [skill for skill in place.services.get(Instructions).skills if skill.for_user]
        return user_skills(self._settings(self._given), self._environment, self._home)

    def history(self) -> Iterator[ev.Event]:
        """The stored events that stand."""
        if self.folder:
            with Journal(self.folder) as journal:
                yield from (event for _, event, stands in journal.history() if stands)

    def result(self) -> Result | None:
        """Where the whole conversation stands."""
        if not self.folder:
            return None
        with Journal(self.folder) as journal:
            return result_of(RunState.load(journal))

    def say(self, text: str, attachments: Sequence[Attachment] = ()) -> Result:
        """Work on a message until the turn ends. The result's files and cost are of all turns."""
        with self._alone():
            self._threads = Threads()
            if not (text := text.strip()):
                raise UsageError("The message is empty.")
            self._attachments = resolved(attachments, self.workspace)
            self._catch_up()
            self._is_starting = True
            host = launch.Host(
                self._environment,
                self._home,
                self._commands,
                self._on_event,
                self._approve or nobody_to_ask,
                self._threads,
                self._ask,
                parts=self._parts,
                servers=self._servers,
            )
            try:
                if self.folder:
                    return launch.resume(host, self.folder, self._given, text)
                return launch.start(host, replace(self._settings(self._given), goals=(text,)))
            finally:
                self._after_turn()

    def cancel(self) -> None:
        """End the turn that is under way, if any. `say` then returns, with the status `stopped`."""
        self._threads.stop(Halt("stopped", "You stopped the turn."))

    def tell(self, text: str) -> None:
        """Have the model read this before its next step."""
        if not self.folder:
            raise AutoagentError("The conversation has not begun, so nothing was sent.")
        Inbox(self.folder).send(text, self._environment)

    def set_model(self, name: str) -> str:
        """From the next turn on. Returns its full name. If that raises, the old model stays."""
        with self._alone():
            given = self._given | read_options({"model": name})
            models = Models(self._settings(given), self._environment, self._home, self._on_event)
            try:
                found = models.get().name
            except BaseException:
                models.close()
                raise
            self._parts.exchange_models(models)
            self._given = given
            return found

    def undo(self, *, force: bool = False) -> UndoneTurn:
        """Take back the last turn, with its message, its files and what it left alive."""
        with self._alone():
            self._catch_up()
            if not (self.folder and (turns := standing_turns(self.folder))):
                raise UsageError("There is no turn to undo.")
            folder, turn = self.folder, turns[-1]
            first = self._processes_before[-1] if self._processes_before else 0
            if stopped := self._parts.stop_processes(first, turn.changes):
                # Said now, as the undo may be refused.
                self._news.append(render("conversation.stopped", names=stopped))
                self._listener(ev.Notice(text=f"Stopped: {listed(stopped, 5)}"))
            self._catch_up()
            if turn.has_steps:
                environment, home = self._environment, self._home
                files = undo(
                    folder, turn.to_step, force, environment, home, None, with_message=True
                )
            else:  # Only its message goes.
                with self._recorder(folder) as recorder:
                    recorder.record(ev.Undone(to_step=turn.to_step, since=turn.since + 1))
                files = Undo(turn.to_step)
            self._processes_before = self._processes_before[:-1]
            self._knows_rules &= bool(self._processes_before)
            place = self._parts.place
            if len(turns) == 1:  # The first message is the run's goal, so another run begins.
                if place and place.copy and place.copy.exists:  # With no step, it holds nothing.
                    self._apply(folder)
                self._forget_run()
            elif place and place.copy and not place.copy.exists:
                stopped += self.processes
                self._parts.close_place()
            elif place:
                place.tracker.close()  # Undo has moved the files, and maybe the stored baseline.
                own = place.copy.folder if place.copy else folder
                place.tracker = place.services.get(Snapshots).tracker(own)
                place.tracker.before()
                if turn.ran_python:
                    place.services.get(Kernels).close()
                    self._news.append(render("conversation.lost_variables"))
            self._note_position()
            return UndoneTurn(files, stopped, bool(place and turn.ran_python))

    def apply(self) -> Application:
        """Merge the work that waits in a copy. That ends what is alive there."""
        with self._alone():
            if not (self.folder and (result := self.result()) and result.is_waiting):
                raise UsageError("No work waits. Only ", Option("copy"), " and its like hold it.")
            return self._apply(self.folder)

    def close(self) -> Application | None:
        """End all that is alive, and merge a copy that is not to be held. The run is kept."""
        self.cancel()
        with self._busy:
            try:
                self._end_processes()
                if not (self.folder and self._is_ours):
                    return None
                with Journal(self.folder) as journal:
                    state = RunState.load(journal)
                is_held = state.started.settings.hold and state.changes
                return self._apply(self.folder) if state.delivery.copy and not is_held else None
            finally:
                self.release()

    def release(self) -> None:
        """End all that is alive, and leave any copy waiting, for another process to go on."""
        try:
            self._end_processes()
        finally:
            self._is_ours = self._knows_rules = False
            self._parts.close_toolkit()
            self._parts.exchange_models(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, folder: Path) -> None:
        with Journal(folder) as journal:
            starts = journal.find(ev.RunStarted)
        if not starts:
            raise AutoagentError(f"Run {folder.name} was killed before it began. Start a new one.")
        if "workspace" in self._given:
            refuse_other_workspace(starts[-1], self.workspace)
        refuse_fixed_changes(starts, self._given, self._environment)
        self._given = {n: value for n, value in self._given.items() if n not in FIXED_ON_RESUME}
        self.folder, self.workspace = folder, Path(starts[-1].settings.workspace)
        self._given["workspace"] = str(self.workspace)
        no_job: dict[str, Any] = {name: getattr(Settings, name) for name in FOR_JOBS}
        self._opened_with = replace(starts[-1].settings, **no_job)
        self._note_position()

    def _settings(self, given: dict[str, Any]) -> Settings:
        if self.folder:
            with Journal(self.folder) as journal:
                if started := journal.last(ev.RunStarted):
                    return settings_for_resume(started.settings, given)
        if self._opened_with:
            return settings_for_resume(self._opened_with, given)
        return settings_for_start(given, self._environment)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise AutoagentError("A turn is under way. Wait for it to end, or cancel it.")
        try:
            yield
        except Halt as halt:  # Before the first step, there is no result to return.
            raise AutoagentError(halt.reason) from halt
        finally:
            self._busy.release()

    @contextmanager
    def _recorder(self, folder: Path) -> Iterator[Recorder]:
        with locked(folder), Journal(folder) as journal:
            yield Recorder(journal, self._environment, self._on_event)

    def _warn(self, text: str) -> None:
        self._listener(ev.Notice(text=text))

    def _on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.RunStarted):
            self.folder = self.folder or find_run(self._home, event.run, self.workspace)
        elif isinstance(event, ev.Thinking):
            self._is_starting = False
        elif isinstance(event, ev.Notice) and self._is_starting:
            if event.text in self._notices:  # Each turn starts as a run does.
                return
            self._notices.add(event.text)
        self._listener(event)

    def _begin(self, run: Run) -> None:
        run.hooks = [*run.hooks, *self._hooks]
        if not run.is_warm:
            self._processes_before = []
        self._processes_before.append(len(self._parts.processes))
        news, self._news = self._news, []
        if ev.ROOT in run.state.frames:
            if not self._knows_rules and run.profile(None).name != "small":
                run.recorder.record(ev.Told(kind="instructions", text=render("conversation.rules")))
            for text in news:
                run.recorder.record(ev.Told(kind="guidance", text=text))
        self._is_ours = self._knows_rules = True
        attach(run, self._attachments)

    def _after_turn(self) -> None:
        self._is_starting, place = False, self._parts.place
        if not (self.folder and self.folder.exists()):  # It could not start.
            self._forget_run()
            self._parts.exchange_models(None)
        elif place and place.copy and not place.copy.exists:  # An attempt's copy has replaced it.
            self._parts.close_place()
        self._note_position()

    def _forget_run(self) -> None:
        self._parts.close_toolkit()
        self.folder, self._news, self._knows_rules, self._position = None, [], False, 0

    def _note_position(self) -> None:
        self._position = self._end_of_journal()

    def _end_of_journal(self) -> int:
        if not self.folder:
            return 0
        with Journal(self.folder) as journal:
            return journal.end()

    def _catch_up(self) -> None:
        """Take in what has happened since the last turn."""
        if self.folder and not self.folder.exists():
            gone = self.folder.name
            self._forget_run()
            self._listener(ev.Notice(text=f"Run {gone} was deleted, so a new one begins."))
        elif self._parts.place and self._end_of_journal() != self._position:
            self._is_ours = self._knows_rules = False
            self._parts.close_toolkit()
            text = "Another process has changed this run, so its processes and variables are gone."
            self._listener(ev.Notice(text=text))
        elif self.folder and (place := self._parts.place) and place.sandbox.has_background:
            with self._recorder(self.folder) as recorder:
                place.tell_user = recorder.tell_user
                record_background(recorder, place, place.background_changes(is_last_look=False))
            self._note_position()

    def _end_processes(self) -> None:
        if place := self._parts.place:
            place.sandbox.end_background()
            with suppress(AutoagentError):  # Another process has the run, and will look itself.
                self._catch_up()

    def _apply(self, folder: Path) -> Application:
        self._end_processes()
        self._parts.close_place()
        done = apply(folder, self._environment, self._home, None)
        self._note_position()
        return done
