"""One bar that stands for all the subtasks of the maps at work: a fold over events."""

from dataclasses import dataclass, field

from autoagent.core import events as ev

_WIDTH = 24
# What the user must hear of, even from inside a subtask.
_ALWAYS_SHOWN = (ev.Notice, ev.Asked, ev.Adapted, ev.HostRequested, ev.Progress)


@dataclass
class _OpenMap:
    started: ev.MapStarted
    ended: int = 0
    read: set[str] = field(default_factory=set)
    subtasks: set[int] = field(default_factory=set)
    frames: set[int] = field(default_factory=set)
    """Its subtasks, and all that they opened."""


class MapBar:
    def __init__(self) -> None:
        self._maps: dict[int, _OpenMap] = {}
        """The outermost ones, by call."""

    @property
    def is_open(self) -> bool:
        return bool(self._maps)

    def take(self, event: ev.Event) -> bool:
        """Whether the bar stands for this event."""
        if isinstance(event, ev.RunStarted | ev.RunEnded):
            self._maps.clear()
        for call, each in list(self._maps.items()):
            if self._is_inside(each, event):
                is_users = isinstance(event, ev.Told) and event.message
                return not (is_users or isinstance(event, _ALWAYS_SHOWN))
            if isinstance(event, ev.MapEnded | ev.CallFinished) and event.call == call:
                del self._maps[call]
        if isinstance(event, ev.MapStarted):
            self._maps[event.call] = _OpenMap(event)
        return False

    def _is_inside(self, each: _OpenMap, event: ev.Event) -> bool:
        match event:
            case ev.FrameOpened() if event.call == each.started.call or event.parent in each.frames:
                each.frames.add(event.frame)
                if event.call == each.started.call:
                    each.subtasks.add(event.frame)
            case ev.FrameEnded() if event.frame in each.subtasks:
                each.ended += 1
            case ev.CallStarted(from_code=True) | ev.CallFinished(from_code=True) if (
                event.frame,
                event.in_attempt,
            ) == (each.started.frame, each.started.in_attempt) and event.call != each.started.call:
                if isinstance(event, ev.CallStarted):
                    each.read.add(str(event.args.get("file")))
                return True
        return event.frame in each.frames

    def text(self, *, is_ascii: bool) -> str:
        maps = list(self._maps.values())  # The screen's own thread asks.
        total = sum(each.started.total for each in maps)
        done = sum(each.started.reused + each.ended for each in maps)
        full, empty = "#-" if is_ascii else "█░"
        bar = (full * (done * _WIDTH // max(total, 1))).ljust(_WIDTH, empty)
        reading = sum(len(each.read) for each in maps if not each.subtasks)
        return f"{bar} {done}/{total} subtasks" + (f" · reading file {reading}" if reading else "")
