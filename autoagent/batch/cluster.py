"""The Dask cluster: an existing one, or workers on this machine that listen on loopback only."""

import logging
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

import dask.config
import distributed
from pydantic import ValidationError

from autoagent.batch.messages import Begun, CostReport, JobOutcome, JobRequest, JobResult, Kept
from autoagent.batch.worker import attempt, discard
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.text import one_line

CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 1
_QUICK_DEATHS = 3
# Without a host, Dask listens on every interface, and finds its address by way of a public one.
_LOOPBACK = "127.0.0.1"

# Dask's functions are partly untyped.
_dask: Any = distributed

News = Begun | CostReport | tuple[str, JobResult | None]
"""A start, a cost, or an attempt's end: `None` if its worker died."""


@contextmanager
def open_cluster(scheduler: str | None, workers: int, log: Path) -> Iterator["Cluster"]:
    with ExitStack() as closing:
        # Dask tells of each step in its own words, and of a lost connection with tracebacks.
        for name in ("distributed", "distributed.client", "tornado"):
            logger = logging.getLogger(name)
            closing.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        closing.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="distributed")
        local = None if scheduler else _LocalWorkers(workers, log, closing)
        address, security = (local.address, local.security) if local else (scheduler, None)
        client = closing.enter_context(_connect(address, security))
        cluster = Cluster(client, local)
        closing.callback(cluster.cancel)
        yield cluster


def _connect(address: str | None, security: object) -> Any:
    try:
        return _dask.Client(
            address, security=security, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except (ValueError, TypeError) as error:
        raise UsageError(
            f'--scheduler cannot be "{address}" ({one_line(str(error), 200)}). '
            "An address looks like tcp://10.0.0.5:8786."
        ) from error
    except Exception as error:
        raise AutoagentError(
            f"No Dask scheduler answered at {address} within {CONNECT_SECONDS} s. Check what "
            "`dask scheduler` printed, or leave out --scheduler to work on this machine."
        ) from error


class Cluster:
    def __init__(self, client: Any, local: "_LocalWorkers | None") -> None:
        self.topic = f"autoagent-{uuid4().hex}"
        self._client = client
        self._local = local
        self._futures: dict[str, Any] = {}
        self._news: SimpleQueue[Begun | CostReport | str] = SimpleQueue()
        client.subscribe_topic(self.topic, self._hear)

    def places(self) -> int:
        """How many jobs the workers that are there now can run at once."""
        with self._reachable():
            places: int = sum(self._client.nthreads().values())
        if self._local:
            self._local.revive(places)
        return places

    def submit(self, request: JobRequest) -> None:
        # Bound beforehand, so that Dask does not search the files for tasks and keys.
        task = partial(attempt, request.model_dump())
        with self._reachable():
            future = self._client.submit(task, key=request.attempt, pure=False)
        self._futures[request.attempt] = future
        future.add_done_callback(lambda _: self._news.put(request.attempt))

    def wait(self) -> News | None:
        """The next news, if there is any soon."""
        try:
            news = self._news.get(timeout=_POLL_SECONDS)
        except Empty:
            return None
        return self._collect(news) if isinstance(news, str) else news

    def discard(self, key: str, kept: Kept) -> None:
        """Let the worker delete its copy. If it never hears of this, that only takes room."""
        with suppress(Exception):
            task = partial(discard, key)
            future = self._client.submit(task, workers=[kept.address], priority=1, pure=False)
            _dask.fire_and_forget(future)

    def cancel(self) -> None:
        with suppress(Exception):
            if self._futures and self._client.status == "running":
                self._client.cancel(list(self._futures.values()))

    def last_reports(self) -> Iterator[CostReport]:
        while not self._news.empty():
            if isinstance(news := self._news.get(), CostReport):
                yield news

    def _hear(self, event: tuple[float, object]) -> None:
        for kind in (CostReport, Begun):
            with suppress(ValidationError):
                self._news.put(kind.model_validate(event[1]))

    def _collect(self, key: str) -> News:
        """Take the result and release it, or Dask would run it again when its worker dies."""
        future = self._futures.pop(key)
        try:
            message = future.result()
            result = None if message is None else JobResult.model_validate(message)
        except (_dask.KilledWorker, _dask.CancelledError):
            result = None
        except Exception as error:
            reason = (
                f"The cluster could not run it: {one_line(repr(error), 300)}. The scheduler and "
                "every worker need the same versions of Python, Dask and autoagent as the client."
            )
            result = JobResult(ending=JobOutcome(status="failed", reason=reason))
        future.release()
        with suppress(Exception):
            _dask.Event(key, self._client).clear()
        return key, result

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise AutoagentError(
                f"Lost the Dask scheduler ({one_line(str(error), 200)}). "
                "When it is back, run the batch again: finished jobs are kept."
            ) from error


class _LocalWorkers:
    """One process a job. Each has a session of its own, so Ctrl-C reaches the client alone."""

    def __init__(self, count: int, log: Path, closing: ExitStack) -> None:
        self._log = closing.enter_context(log.open("w"))
        self._scratch = closing.enter_context(tempfile.TemporaryDirectory(prefix="autoagent-"))
        self._deaths = 0
        self._processes: list[subprocess.Popen[bytes]] = []
        closing.enter_context(dask.config.set({"distributed.scheduler.http.routes": []}))
        # Whoever can connect to Dask can run code, and loopback is open to all local users.
        self.security = _dask.Security.temporary()
        self._certificate = Path(self._scratch, "batch.pem")
        self._certificate.write_text(self.security.tls_worker_key + self.security.tls_worker_cert)
        scheduler = _dask.LocalCluster(
            security=self.security,
            n_workers=0,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=False,
        )
        self.address: str = closing.enter_context(scheduler).scheduler_address
        closing.callback(self._stop)
        for _ in range(count):
            self._processes.append(self._start())

    def revive(self, joined: int) -> None:
        if joined:
            self._deaths = 0
        for index, process in enumerate(self._processes):
            if process.poll() is not None:
                self._deaths += 1
                if self._deaths > _QUICK_DEATHS * len(self._processes):
                    raise AutoagentError(f"The workers do not start. See {self._log.name}.")
                self._processes[index] = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps the current folder, which may hold an agent's files, off the module path.
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", self.address]
        command += ["--host", _LOOPBACK, "--dashboard-address", f"{_LOOPBACK}:0", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
        command += ["--local-directory", self._scratch, "--death-timeout", "60"]
        for flag in ("--tls-ca-file", "--tls-cert", "--tls-key"):
            command += [flag, str(self._certificate)]
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )

    def _stop(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            for process in self._processes:
                process.terminate()
            for process in self._processes:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(deadline - time.monotonic(), 0))
        finally:
            for process in self._processes:
                process.kill()
                process.wait()
