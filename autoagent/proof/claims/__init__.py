"""Tracing the figures, quotations and citations of a run's answer and deliverables.

`of_run` is the sequence. `reading` and `deliverables` take the texts from the journal and the
snapshots, `tracer` looks each claim up in them, and `citations` finds links that were not read.
"""

from typing import NamedTuple

from autoagent.core.records import Claim
from autoagent.core.services import Service
from autoagent.proof.evidence import Evidence


class Traced(NamedTuple):
    claims: tuple[Claim, ...] = ()
    cited: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()


class _Latest(Service):
    """One claim to be done is asked about several times."""

    def __init__(self) -> None:
        self.key: object = None
        self.traced = Traced()


def trace(evidence: Evidence, answer: str) -> Traced:
    from autoagent.proof.claims.of_run import trace_run

    latest = evidence.run.workplace.services.get(_Latest)
    key = (evidence.claim, answer, evidence.changes, evidence.messages)
    if latest.key != key:
        latest.traced, latest.key = Traced(*trace_run(evidence, answer)), key
    return latest.traced
