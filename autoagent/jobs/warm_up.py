"""Loading what will judge a replay while its script runs, as that takes longer than judging."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Thread

from autoagent.core.errors import CommandError
from autoagent.documents.bounds import bounded


@contextmanager
def warming_up(goals: str, outputs: Sequence[str]) -> Iterator[None]:
    own = ["proof.claims.of_run", "documents.syntax", "proof.damage_step"]
    readers = ["jobs.shapes", "documents.comparing.versions", "documents.syntax"]
    if any(path.lower().endswith((".xlsx", ".xlsm")) for path in outputs):
        own += ["documents.editing.recalculation"]
        readers += ["documents.comparing.read_workbook", "documents.excel"]
        readers += ["documents.editing.recalculation"]
    threads = [Thread(target=_in_worker, args=[readers]), Thread(target=_here, args=[own, goals])]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        for thread in threads:
            thread.join()


def _here(modules: Sequence[str], goals: str) -> None:
    from autoagent.proof.goal_words import asked_for

    _load(modules)
    asked_for(goals)  # It compiles long patterns.


def _in_worker(modules: Sequence[str]) -> None:
    with suppress(CommandError):
        bounded("the readers", _load, modules)


def _load(modules: Sequence[str]) -> None:
    for name in modules:
        with suppress(ImportError):  # Whoever needs it will say what is lacking.
            import_module(f"autoagent.{name}")
