"""A run in Harbor's Agent Trajectory Interchange Format: one trajectory a frame."""

from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from autoagent.core import events as ev

Json = dict[str, Any]
_SUMMED = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")


def trajectory_of(history: Iterable[tuple[ev.Event, bool]]) -> Json:
    """`history` has each event with whether it stands. Undone steps are kept, as they were paid."""
    export = _Export()
    for event, stands in history:
        export.apply(event, stands)
    _add_totals(root := export.frames[ev.ROOT])
    return root


class _Export:
    def __init__(self) -> None:
        self.frames: dict[int, Json] = {}
        self._run = self._model = ""
        self._version = version("autoagent")
        self._steps: dict[int, Json] = {}
        self._step_of_call: dict[int, int] = {}
        self._children: dict[int, list[Json]] = {}
        """By step, the frames that its call in hand has set to work."""

    def apply(self, event: ev.Event, stands: bool) -> None:
        def add(source: str, message: str, frame: int = event.frame, **more: Any) -> Json:
            steps = self.frames[frame]["steps"]
            when = datetime.fromtimestamp(event.time, UTC).isoformat()
            step = {"step_id": len(steps) + 1, "timestamp": when, "source": source}
            extra = {"event": event.type, **({} if stands else {"undone": True})}
            steps.append(step := {**step, "message": message, **more, "extra": extra})
            return step

        match event:
            case ev.RunStarted() if not self.frames:
                self._run, self._model = event.run, event.model
                self.frames[ev.ROOT] = self._open(ev.ROOT, "autoagent", None)
                add("user", "\n".join(event.settings.goals))
            case ev.FrameOpened():
                if event.frame != ev.ROOT:
                    child = self.frames[event.frame] = self._open(
                        event.frame, event.name, event.model
                    )
                    child["extra"] = {"kind": event.kind}
                    parent = event.parent or ev.ROOT
                    self.frames[parent].setdefault("subagent_trajectories", []).append(child)
                    if not self._hand_over(event.frame, event.call):
                        results = [{"subagent_trajectory_ref": [self._reference(event.frame)]}]
                        add(
                            "system",
                            f"{event.name} begins.",
                            parent,
                            observation={"results": results},
                        )
                if event.preamble:
                    add("system", event.preamble[0])
            case ev.Told():
                self._hand_over(event.frame, event.call)
                add("user", event.text)
            case ev.Replied():
                step = self._steps[event.step] = add("agent", event.text, **_paid(event))
                step["extra"] |= {"step": event.step, "problem": event.problem}
                step["reasoning_content"] = event.thoughts.reasoning or None
                step["tool_calls"] = [
                    {
                        "tool_call_id": f"{event.step}.{n}",
                        "function_name": c.name,
                        "arguments": c.args,
                    }
                    for n, c in enumerate(event.calls)
                ]
            case ev.Spent():
                add("agent", "", **_paid(event))
            case ev.CallStarted():
                self._step_of_call[event.call] = event.step
            case ev.CallFinished(from_code=False):
                result = {
                    "source_call_id": f"{event.step}.{event.index}",
                    "content": event.text,
                    "subagent_trajectory_ref": self._children.pop(event.step, None),
                    "extra": {"status": event.status},
                }
                step = self._steps[event.step]
                step.setdefault("observation", {"results": []})["results"].append(result)
            case ev.Compacted():
                add("system", event.digest)
            case ev.Posted():
                add("system", f"{event.author}: {event.text}", ev.ROOT)
            case ev.RunEnded():
                self.frames[ev.ROOT]["extra"] = event.outcome.model_dump(
                    mode="json", exclude={"cure"}
                )

    def _open(self, frame: int, name: str, model: str | None) -> Json:
        agent = {"name": name, "version": self._version, "model_name": model or self._model}
        head = {"schema_version": "ATIF-v1.8", "session_id": self._run}
        return {**head, **self._reference(frame), "agent": agent, "steps": []}

    def _reference(self, frame: int) -> Json:
        return {"trajectory_id": f"{self._run}/{frame}"}

    def _hand_over(self, frame: int, call: int | None) -> bool:
        if call not in self._step_of_call:
            return False
        known = self._children.setdefault(self._step_of_call[call], [])
        known += [] if self._reference(frame) in known else [self._reference(frame)]
        return True


def _paid(event: ev.Replied | ev.Spent) -> Json:
    usage = event.usage
    values = (usage.input_tokens, usage.output_tokens, usage.cached_tokens, event.cost_usd)
    return {"model_name": event.model, "metrics": dict(zip(_SUMMED, values, strict=True))}


def _add_totals(trajectory: Json) -> list[Json]:
    """Totals include the children's. A cost is given only if all of it is known."""
    paid = [step["metrics"] for step in trajectory["steps"] if "metrics" in step]
    for child in trajectory.get("subagent_trajectories", ()):
        paid += _add_totals(child)
    columns = {name: [each[name] for each in paid] for name in _SUMMED}
    totals = {
        f"total_{n}": None if None in values else sum(values) for n, values in columns.items()
    }
    trajectory["final_metrics"] = {**totals, "total_steps": len(trajectory["steps"])}
    return paid
