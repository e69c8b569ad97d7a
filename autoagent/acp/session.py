"""One conversation of an editor's. All its work is done in one thread, which its processes need."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import schema

from autoagent.acp import stored
from autoagent.acp.buffers import UnsavedBuffers
from autoagent.acp.commands import available_commands, own_command
from autoagent.acp.editor import Editor
from autoagent.acp.ending import applied, stop_reason, undone
from autoagent.acp.folder import CURRENT_FOLDER, Folder
from autoagent.acp.markdown import literal
from autoagent.acp.mcp_servers import Given, servers_of
from autoagent.acp.messages import Block, read_prompt
from autoagent.acp.updates import Update, Updates, message
from autoagent.app.assembly import make_workspace
from autoagent.app.conversation import Conversation
from autoagent.app.turns import standing_turns
from autoagent.config.options import FIXED_ON_RESUME
from autoagent.core import events as ev
from autoagent.core.errors import AutoagentError, Halt
from autoagent.core.records import Outcome
from autoagent.core.settings import Settings
from autoagent.engine.policy import ALWAYS, Answer, Approval
from autoagent.journal.store import Journal
from autoagent.snapshots.store import Snapshots
from autoagent.ui.plain import printable


class RunningTurn:
    """What has happened since the editor's prompt."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.outcome: Outcome | None = None
        self.has_steps = self.was_declined = self.awaits_answer = False


class Session:
    _turn: RunningTurn

    def __init__(
        self,
        id: str,
        workspace: Path,
        flags: Mapping[str, Any],
        servers: Sequence[Given],
        *,
        is_new: bool,
    ) -> None:
        self.id, self.workspace, self._flags, self._servers = id, workspace, flags, servers
        self._folder = Folder(workspace)
        make_workspace(workspace, home := self._folder.home)
        if is_new:
            stored.keep(home, workspace, id, None)
        self._run = stored.run_of(home, workspace, id)
        self._conversation: Conversation | None = None
        self._is_proven = False
        """The model has answered in this conversation, so its settings work."""
        self._updates = self._new_updates()
        self._buffers = UnsavedBuffers(workspace, lambda path: self._turn.editor.buffer_of(path))
        self._showing = threading.Lock()
        self._thread = ThreadPoolExecutor(1)

    def commands(self) -> list[schema.AvailableCommand]:
        return available_commands(self.workspace, self._flags)

    def replay(self, editor: Editor) -> None:
        if self._run:
            with Journal(self._run) as journal:
                editor.send(self._new_updates().replay(journal.history()))

    def prompt(self, editor: Editor, blocks: Sequence[Block]) -> Future[schema.StopReason]:
        """It waits for any earlier turn."""
        return self._thread.submit(self._work_on, RunningTurn(editor), blocks)

    def cancel(self, editor: Editor) -> None:
        editor.cancelled.set()
        if (conversation := self._conversation) and self._turn.editor is editor:
            conversation.cancel()

    def close(self) -> Future[None]:
        closed = self._thread.submit(self._end_conversation, Conversation.close)
        self._thread.shutdown(wait=False)
        return closed

    def _work_on(self, turn: RunningTurn, blocks: Sequence[Block]) -> schema.StopReason:
        self._turn = turn
        try:
            turn.editor.checkpoint()
            text, attachments = read_prompt(blocks, self.workspace)
            command = own_command(text)
            conversation = self._conversation or self._begin_conversation()
            turn.editor.checkpoint()
            if command in ("/undo", "/apply"):
                self._buffers.require_saved(_changed_by(command, conversation))
            if command in ("/undo", "/undo --force"):
                self._say(undone(conversation.undo(force="--force" in command)))
            elif command == "/apply":
                self._say(applied(conversation.apply()))
            else:
                result = conversation.say(text, attachments)
                if result.is_waiting:
                    self._say("The work waits in a copy. `/apply` merges it in.")
                outcome = turn.outcome or Outcome(status=result.status, reason=result.reason)
                return self._ended(conversation, outcome)
        except Halt:
            return "cancelled"
        except AutoagentError as error:
            if not self._is_proven:  # Start afresh, for the user may now mend a setting.
                self._end_conversation(Conversation.release)
            error.parts = (self._folder.environment.redact(error.for_terminal()),)
            raise
        finally:
            if self._conversation:
                self._keep(self._conversation.folder)
        return "end_turn"

    def _ended(self, conversation: Conversation, outcome: Outcome) -> schema.StopReason:
        turn = self._turn
        if outcome.status != "failed":
            return "end_turn" if turn.awaits_answer else stop_reason(outcome)
        # To an editor, `refusal` means that the message is gone from the conversation.
        if turn.was_declined and not turn.has_steps:
            with suppress(AutoagentError):
                conversation.undo()
                self._say(literal(outcome.reason))
                return "refusal"
        raise AutoagentError(outcome.reason)

    def _begin_conversation(self) -> Conversation:
        folder = self._folder = Folder(self.workspace, self._flags)
        self._updates = self._new_updates()
        servers = list(servers_of(self._servers, self.workspace, folder.warnings.append))
        for warning in folder.warnings:
            self._show(self._updates.note(warning))
        fixed = FIXED_ON_RESUME if self._run else ()
        with CURRENT_FOLDER:
            self._conversation = Conversation(
                self._run.name if self._run else None,
                servers=servers,
                on_event=self._listen,
                approve=self._approve,
                ask=self._ask,
                environment=folder.environment,
                hooks=[self._buffers],
                **{name: value for name, value in folder.options.items() if name not in fixed},
            )
        return self._conversation

    def _end_conversation(self, end: Callable[[Conversation], object]) -> None:
        conversation, self._conversation = self._conversation, None
        if conversation:
            self._keep(conversation.folder)
            end(conversation)

    def _keep(self, run: Path | None) -> None:
        if run != self._run:
            stored.keep(self._folder.home, self.workspace, self.id, run)
            self._run = run

    def _listen(self, event: ev.Event) -> None:
        turn = self._turn
        if isinstance(event, ev.RunStarted) and self._conversation:
            self._keep(self._conversation.folder)  # Before any work, as a kill may come.
        elif isinstance(event, ev.Replied):
            turn.has_steps = self._is_proven = True
        elif isinstance(event, ev.Declined):
            turn.was_declined = True
        elif isinstance(event, ev.RunEnded):
            turn.outcome = event.outcome
        self._show(self._updates.take(event))
        # A cancel that came as the turn was starting found nothing to stop.
        if turn.editor.cancelled.is_set():
            self.cancel(turn.editor)

    def _approve(self, approval: Approval) -> Answer:
        options: dict[schema.PermissionOptionKind, str] = {"allow_once": "Allow"}
        if not approval.warning:
            options["allow_always"] = printable(f"Always allow {approval.kind}")
        with self._showing:
            call = self._updates.calls.asked(approval)
        chosen = self._turn.editor.choose(call, options | {"reject_once": "Reject"})
        return ALWAYS if chosen == "allow_always" else chosen == "allow_once"

    def _ask(self, question: str, default: str) -> str | None:
        editor, mask = self._turn.editor, self._folder.environment.redact
        question, shown = printable(mask(question)), printable(mask(default))
        if editor.has_forms:
            return editor.fill_in(question, shown)
        with self._showing:
            call = self._updates.calls.question(question, shown)
        choices: dict[schema.PermissionOptionKind, str] = {
            "allow_once": "Go on with its default",
            "reject_once": "Stop, and let me answer",
        }
        if editor.choose(call, choices) == "allow_once":
            return default
        self._turn.awaits_answer = True
        self._say(literal(question))
        raise Halt("stopped", "It waits for your answer.")

    def _new_updates(self) -> Updates:
        snapshots = Snapshots(Settings(workspace=str(self.workspace)), self._folder.home)
        return Updates(snapshots, self._folder.environment.secrets)

    def _say(self, markdown: str) -> None:
        self._show([message(self._folder.environment.redact(markdown))])

    def _show(self, updates: Iterable[Update]) -> None:
        with self._showing:
            self._turn.editor.send(updates)


def _changed_by(command: str, conversation: Conversation) -> list[str]:
    """The files of the user's folder that `/apply` or `/undo` would change."""
    if not (conversation.folder and (result := conversation.result())):
        return []
    if command == "/apply":
        return [*result.files, *result.deleted] if result.is_waiting else []
    turns = standing_turns(conversation.folder) if result.applied else []
    return [change.path for turn in turns[-1:] for change in turn.changes]
