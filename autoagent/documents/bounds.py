"""The limits of time and memory that every reader works under.

A small file can keep a parser busy for hours, fill the memory or crash it, often inside a C
library where no check of ours runs. So each reader runs in a worker process, which is killed
when it passes a limit or the run stops.
"""

import os
import resource
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import ParamSpec, TypeVar, cast

from autoagent.documents import limits, worker_main
from autoagent.documents.limits import UnfinishedError, past_limit, past_memory
from autoagent.documents.worker import POLL_SECONDS, Worker, WorkerEndedError

P = ParamSpec("P")
T = TypeVar("T")

MOST_AT_ONCE = 4
# A process seldom gives memory back, so one that has read a large file is not used again.
_KEPT_BYTES = 150_000_000
# A reader's address space, as multiples of its memory: at first, and after a crash.
_ROOM, _MORE_ROOM = 2, 16
_NEARLY = 0.9
_ULIMIT = "may be damaged, or need more memory than `ulimit -v` allows"

_checks: ContextVar[tuple[Callable[[str], None], ...]] = ContextVar("checks", default=())
_slots = threading.Semaphore(MOST_AT_ONCE)
_idle: list[Worker] = []


def bounded(name: str, reader: Callable[P, T], /, *args: P.args, **options: P.kwargs) -> T:
    """What a module-level function returns for the file `name`. Raises `CommandError` if not."""
    if worker_main.is_serving:
        return reader(*args, **options)
    while not _slots.acquire(timeout=POLL_SECONDS):
        _check(name)
    try:
        _check(name)
        answer = _ask(name, partial(reader, *args, **options))
    finally:
        _slots.release()
    if isinstance(answer, Exception):
        raise answer
    return cast(T, answer)


def watched_by(checkpoint: Callable[[], None]) -> AbstractContextManager[None]:
    """While this thread waits for a reader, call `checkpoint` often. It may raise to end that."""
    return _checking(lambda name: checkpoint())


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """One limit for all that this thread reads in the block, or in a call of what it decorates."""
    end = time.monotonic() + seconds

    def check(name: str) -> None:
        if time.monotonic() >= end:
            raise UnfinishedError(f'"{name}" {past_limit(seconds, "seconds of reading")}.')

    with _checking(check):
        yield


@contextmanager
def _checking(check: Callable[[str], None]) -> Iterator[None]:
    token = _checks.set((*_checks.get(), check))
    try:
        yield
    finally:
        _checks.reset(token)


def _check(name: str) -> None:
    for check in _checks.get():
        check(name)


def _ask(name: str, read: Callable[[], object]) -> object:
    """C code that is refused address space often just aborts, which looks like any crash.

    So a reader that crashes gets one more try, with so much that its memory is the limit.
    """
    memory, allowed = _memory_limit(), resource.getrlimit(resource.RLIMIT_AS)[0]
    most = memory * _MORE_ROOM if allowed == resource.RLIM_INFINITY else allowed
    with time_limit(limits.MAX_SECONDS):
        for room in sorted({memory * _ROOM, min(memory * _MORE_ROOM, most)}):
            try:
                return _try(worker_main.Job(name, read, limits.MAX_SECONDS, memory, room))
            except WorkerEndedError as error:
                _check(name)  # It ends by itself once its time is long past.
                ending = str(error)
    cause = "may be damaged" if room < allowed or allowed == resource.RLIM_INFINITY else _ULIMIT
    raise UnfinishedError(f'"{name}" cannot be read, and {cause}: its reader {ending}.')


def _try(job: worker_main.Job) -> object:
    worker = _take_worker(job.name)

    def check() -> None:
        _check(job.name)
        if worker.resident_bytes() > job.memory_bytes:
            raise past_memory(job.name, job.memory_bytes)

    try:
        try:
            answer = worker.ask(job, check)
        except WorkerEndedError:
            if worker.mapped_bytes > job.mapped_bytes * _NEARLY:
                raise past_memory(job.name, job.memory_bytes) from None
            raise
        is_kept = not isinstance(answer, UnfinishedError) and worker.resident_bytes() < _KEPT_BYTES
    except BaseException:
        worker.kill()
        raise
    if is_kept:
        _idle.append(worker)
    else:
        worker.kill()
    return answer


def _take_worker(name: str) -> Worker:
    try:
        while not (worker := _idle.pop()).is_alive():
            worker.kill()
        return worker
    except IndexError:
        pass
    try:
        return Worker()
    except OSError as error:
        raise UnfinishedError(f'"{name}" cannot be read: no reader starts ({error}).') from error


def _memory_limit() -> int:
    """Under `ulimit -v`, half of that: a process maps more memory than it uses."""
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    if allowed == resource.RLIM_INFINITY:
        return limits.MAX_MEMORY_BYTES
    return min(limits.MAX_MEMORY_BYTES, allowed // 2)


def _start_afresh() -> None:
    """A forked process has neither the workers nor the threads that held the slots."""
    global _slots
    _slots = threading.Semaphore(MOST_AT_ONCE)
    _idle.clear()


os.register_at_fork(after_in_child=_start_afresh)
