"""A run as it happens, or as it happened: a fold from events to the editor's updates."""

from collections.abc import Iterable, Iterator
from uuid import uuid4

from acp import schema

from autoagent.acp import plans
from autoagent.acp.ending import has_answer, standing
from autoagent.acp.markdown import literal, without_pictures
from autoagent.acp.speech import Chunk, Speech
from autoagent.acp.tool_calls import CallUpdate, ToolCalls
from autoagent.core import events as ev
from autoagent.core.records import Outcome
from autoagent.core.secrets import Secrets
from autoagent.core.text import one_line, size_text
from autoagent.sandbox.network import cure_for
from autoagent.snapshots.store import Snapshots
from autoagent.ui.plain import cost_sum, printable

Update = (
    Chunk
    | CallUpdate
    | schema.UserMessageChunk
    | schema.AgentPlanUpdate
    | schema.UsageUpdate
    | schema.SessionInfoUpdate
    | schema.AvailableCommandsUpdate
)
_MINOR = ("task_complete", "give_up", "ask_user")


def message(markdown: str) -> schema.AgentMessageChunk:
    """One of our own. Many editors join all chunks, so it brings its own blank lines."""
    return schema.AgentMessageChunk(
        content=schema.TextContentBlock(text=f"\n\n{markdown}\n\n"), message_id=uuid4().hex
    )


def title_of(started: ev.RunStarted) -> str:
    return printable(one_line(" ".join(started.settings.goals), 80))


class Updates:
    def __init__(self, snapshots: Snapshots, secrets: Secrets) -> None:
        self.calls = ToolCalls(snapshots, secrets.mask)
        self._secrets = secrets
        self._speech = Speech(secrets, is_over=True)
        self._window = 0
        """That of the model at work, which may be a fallback."""
        self._frames: dict[int, ev.FrameOpened] = {}
        self._plan: list[schema.PlanEntry] = []
        self._noted: set[str] = set()
        self._is_starting = True
        self._cost: float | None = 0.0

    def replay(self, history: Iterable[tuple[int, ev.Event, bool]]) -> Iterator[Update]:
        """What stands of a stored run, with the user's own part."""
        is_at_work = False
        for _, event, stands in history:
            if not stands:
                self._count(event)
                continue
            if isinstance(event, ev.RunStarted) and is_at_work:
                yield from self._cut_off()
            if said := said_by_user(event):
                text = schema.TextContentBlock(text=printable(said))
                yield schema.UserMessageChunk(content=text, message_id=uuid4().hex)
            if isinstance(event, ev.RunStarted | ev.RunEnded | ev.Undone):
                is_at_work = False
            is_at_work |= bool(said) or isinstance(event, ev.Replied)
            yield from self.take(event)
            if isinstance(event, ev.RunEnded) and event.outcome.status in ("failed", "stopped"):
                yield message(standing(event.outcome))
        if is_at_work:
            yield from self._cut_off()

    def take(self, event: ev.Event) -> Iterator[Update]:
        self._count(event)
        if isinstance(event, ev.Thinking | ev.Replied | ev.RunEnded):
            self._is_starting = isinstance(event, ev.RunEnded)
        # Of several attempts or agents, none speaks for the run before it has ended.
        is_own = event.frame == ev.ROOT and not event.in_attempt
        match event:
            case ev.RunStarted():
                self._window = event.context_tokens
                self._speech = Speech(self._secrets, is_over=True)
                if not event.resumed:
                    yield schema.SessionInfoUpdate(title=title_of(event))
            case ev.FrameOpened():
                self._frames[event.frame] = event
            case ev.Thinking(is_step=True) if is_own:
                self._window = event.context_tokens or self._window
                self._speech = Speech(self._secrets, is_plain=event.format == "tools")
            case ev.Spent() if is_own and self._speech.break_off():  # Paid for, and no step.
                yield message("> The reply above broke off, and does not count.")
            case ev.Streamed() if is_own:
                yield from self._speech.streamed(event)
            case ev.Replied() if is_own:
                yield from self._replied(event)
            case ev.CallStarted():
                is_minor = event.name in _MINOR or event.from_code or self._is_of_many(event)
                is_minor &= event.name != ev.CHECK_CALL
                yield from self.calls.started(event, self._who(event), is_minor=is_minor)
            case ev.CallFinished():
                is_sent_back = event.name == "task_complete" and event.status == "error"
                is_sent_back &= not self._is_of_many(event)
                must_show = is_sent_back or (event.name == "ask_user" and event.status == "ok")
                yield from self.calls.finished(event, must_show=must_show)
            case ev.Judged(layer="requirements" | "review") if event.requirements:
                self._plan = []
                yield schema.AgentPlanUpdate(entries=plans.plan_of(event.requirements))
            case ev.Posted() if event.author != "user":
                text = without_pictures(printable(event.text))
                yield message(f"**{literal(event.author)}:** {text}")
            case ev.Notice():
                yield from self.note(event.text)
            case ev.HostRequested(allowed=False):
                cure = cure_for(event.host)
                yield from self.note(f"Code was refused {event.host}. To allow that: {cure}")
            case ev.Progress() if event.label not in self._noted:
                self._noted.add(event.label)
                yield from self.note(f"{event.label}: {size_text(event.total)}.")
            case ev.RunEnded():
                yield from self._ended(event.outcome)

    def note(self, text: str) -> Iterator[Update]:
        """Each turn starts as a run does, with the same notices. Those are shown once."""
        if text not in self._noted:
            if self._is_starting:
                self._noted.add(text)
            yield message(f"> {literal(self._secrets.mask(text))}")

    def _count(self, event: ev.Event) -> None:
        if isinstance(event, ev.Replied | ev.Spent):
            self._cost = cost_sum(self._cost, event.cost_usd)

    def _replied(self, event: ev.Replied) -> Iterator[Update]:
        if self._speech.is_over:  # A stored run has no `Thinking`.
            self._speech = Speech(self._secrets)
        yield from self._speech.replied(event)
        if (plan := plans.plan_in(event)) and plan != self._plan:
            self._plan = plan
            yield schema.AgentPlanUpdate(entries=plan)
        cost = None if self._cost is None else schema.Cost(amount=self._cost, currency="USD")
        yield schema.UsageUpdate(used=event.usage.total, size=self._window, cost=cost)

    def _ended(self, outcome: Outcome) -> Iterator[Update]:
        yield from self._at_rest(is_done=outcome.status == "completed")
        if has_answer(outcome):
            yield from self._speech.answered(outcome.reason)
        # The answer to the editor's request says those two.
        if outcome.status not in ("failed", "stopped") and (text := standing(outcome)):
            yield message(text)

    def _cut_off(self) -> Iterator[Update]:
        yield from self._at_rest(is_done=False)
        yield message("> This turn was cut off, or is still at work in another process.")

    def _at_rest(self, *, is_done: bool) -> Iterator[Update]:
        yield from self.calls.left_open()
        if self._plan:
            yield schema.AgentPlanUpdate(entries=plans.at_rest(self._plan, is_done=is_done))
            self._plan = []

    def _is_of_many(self, event: ev.Event) -> bool:
        """A map may have thousands of subtasks."""
        return event.frame in self._frames and self._frames[event.frame].kind == "map"

    def _who(self, event: ev.Event) -> str:
        frame = self._frames.get(event.frame)
        names = [f"Attempt {event.in_attempt}"] if event.in_attempt else []
        if frame and frame.kind != "root":
            names.append("Subtask" if frame.kind in ("call", "map") else frame.name)
        return ", ".join(names)


def said_by_user(event: ev.Event) -> str | None:
    match event:
        case ev.Told(kind="task", frame=ev.ROOT, in_attempt=0):
            return event.task
        case ev.RunStarted(resumed=False) if event.settings.team:
            return "\n".join(event.settings.goals)
        case ev.Posted(author="user", in_attempt=0):
            return event.text
    return None
