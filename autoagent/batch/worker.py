"""What runs on a worker: one attempt at one job, through the public `Agent`."""

import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import distributed

from autoagent.api.agent import Agent
from autoagent.api.sources import load_environment
from autoagent.batch.messages import FORMAT_VERSION, Delivery, Ending, Order, Spending
from autoagent.batch.parcel import ParcelError, pack, unpack
from autoagent.core.errors import AutoagentError
from autoagent.core.events import Event, Notice, Replied, Spent
from autoagent.core.text import one_line

_NOTICES_KEPT = 10
_WATCH_SECONDS = 0.1

# Dask's functions are partly untyped.
_dask: Any = distributed


def attempt(message: dict[str, Any]) -> dict[str, Any] | None:
    """Returns a `Delivery`, or `None` if a worker that has since died began this attempt."""
    if message["version"] != FORMAT_VERSION:
        raise AutoagentError("The worker has another version of autoagent than the client.")
    order, worker = Order.model_validate(message), _dask.get_worker()
    # Dask repeats a dead worker's tasks by itself, which would spend the same allowance twice.
    begun = _dask.Event(order.attempt)
    if begun.is_set():
        return None
    begun.set()

    def is_wanted() -> bool:
        task = worker.state.tasks.get(order.attempt)
        return bool(task and task.state == "executing" and "clos" not in worker.status.name)

    meter = _Meter(order, lambda spending: worker.log_event(order.topic, spending.model_dump()))
    with ExitStack() as closing:
        if order.workspace:
            workspace = Path(order.workspace)
        else:
            own = tempfile.TemporaryDirectory(dir=worker.local_directory)
            workspace = Path(closing.enter_context(own), "workspace")
        delivery = _work(order, workspace, meter, is_wanted).model_dump()
    delivery["ending"] |= {"worker": str(worker.name), "notices": list(meter.notices)}
    return delivery | {"known_usd": meter.known_usd}


class _Meter:
    def __init__(self, order: Order, report: Callable[[Spending], None]) -> None:
        self.known_usd = 0.0
        self.notices: deque[str] = deque(maxlen=_NOTICES_KEPT)
        self._attempt = order.attempt
        self._report = report

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(one_line(event.text, 500))
        elif isinstance(event, Replied | Spent):
            self.known_usd += event.cost_usd or 0
            spending = Spending(
                attempt=self._attempt,
                model=event.model,
                request_usd=event.cost_usd,
                attempt_usd=self.known_usd,
            )
            self._report(spending)


def _work(order: Order, workspace: Path, meter: _Meter, is_wanted: Callable[[], bool]) -> Delivery:
    over = threading.Event()

    def watch(agent: Agent) -> None:
        """Dask cannot interrupt a task, so the job stops itself when its client has gone."""
        while not over.wait(_WATCH_SECONDS):
            if not is_wanted():
                agent.stop()

    try:
        unpack(order.files, workspace)
        agent = Agent(workspace=workspace, on_event=meter, **order.options)
        threading.Thread(target=watch, args=(agent,), daemon=True).start()
        ending = Ending.model_validate(vars(agent.run()))
    except ParcelError as error:
        return Delivery(ending=Ending(status="failed", reason=f"Its input {error}."))
    except AutoagentError as error:
        reason = load_environment().redact(str(error))
        return Delivery(ending=Ending(status="failed", reason=reason))
    finally:
        over.set()
    try:
        files, left_out = pack(workspace, load_environment().secrets)
    except ParcelError as error:
        return Delivery(ending=ending.undelivered(error))
    if left_out:
        meter.notices.append(f"Not brought back: {one_line(', '.join(left_out), 500)}")
    return Delivery(ending=ending, files=files)
