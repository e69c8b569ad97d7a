"""Parallel frames. The thread that started the run owns the terminal; workers queue for it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from autoagent.core.errors import Halt

T = TypeVar("T")

MOST_AT_ONCE = 8
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 2.0


class Threads:
    def __init__(self) -> None:
        self._owner = threading.current_thread()
        self._owner_jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._stopping = threading.Event()
        self._halt = Halt("stopped", "")
        self._children: list[Threads] = []

    def child(self) -> "Threads":
        """For frames that can be stopped by themselves. They stop with these too."""
        child = Threads()
        child._owner, child._owner_jobs = self._owner, self._owner_jobs
        self._children.append(child)
        if self._stopping.is_set():
            child.stop(self._halt)
        return child

    def stop(self, halt: Halt) -> None:
        """Have every frame raise `halt` at its next checkpoint. The first reason stands."""
        if not self._stopping.is_set():
            self._halt = halt
            self._stopping.set()
        for child in self._children:
            child.stop(halt)

    def checkpoint(self) -> None:
        if self._stopping.is_set():
            raise Halt(self._halt.status, self._halt.reason, self._halt.cure)

    def sleep(self, seconds: float) -> None:
        self._stopping.wait(seconds)
        self.checkpoint()

    def on_owner(self, job: Callable[[], T]) -> T:
        if threading.current_thread() is self._owner:
            return job()
        future: Future[T] = Future()
        self._owner_jobs.put((job, future))
        while not wait([future], _POLL_SECONDS).done:
            self.checkpoint()
        return future.result()

    def start(self, job: Callable[[], T]) -> Future[T]:
        """Run one job in a thread of its own. Its failure stops no other."""
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
            self._owner_jobs.put(None)  # Wakes the owner.

        threading.Thread(target=work, daemon=True).start()
        return future

    def first_done(self, futures: Sequence[Future[T]]) -> Future[T]:
        while not (done := [future for future in futures if future.done()]):
            self.checkpoint()
            self._serve(futures[0])
        return done[0]

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run the jobs in threads of their own, so that nested calls cannot starve each other."""
        futures: list[Future[T]] = [Future() for _ in jobs]
        waiting = deque(zip(jobs, futures, strict=True))

        def work() -> None:
            with suppress(IndexError):
                while True:
                    self._settle(*waiting.popleft())
            self._owner_jobs.put(None)  # Wakes the owner.

        workers = [threading.Thread(target=work, daemon=True) for _ in jobs[:MOST_AT_ONCE]]
        try:
            for worker in workers:
                worker.start()
            for future in futures:
                while not future.done():
                    self.checkpoint()
                    self._serve(future)
        except BaseException as error:
            self.stop(error if isinstance(error, Halt) else Halt("stopped", "Interrupted."))
            deadline = time.monotonic() + _GRACE_SECONDS
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join(max(deadline - time.monotonic(), 0))
            raise
        return [future.result() for future in futures]

    def _serve(self, awaited: Future[Any]) -> None:
        if threading.current_thread() is not self._owner:
            wait([awaited], _POLL_SECONDS)
            return
        with suppress(Empty):
            if job := self._owner_jobs.get(timeout=_POLL_SECONDS):
                self._settle(*job)

    def _settle(self, job: Callable[[], T], future: Future[T]) -> None:
        try:
            self.checkpoint()
            future.set_result(job())
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                raise
            # At a cap, requests in flight are paid for: let them finish and be recorded.
            if isinstance(error, Halt) and error.status != "capped":
                self.stop(error)
            future.set_exception(error)
