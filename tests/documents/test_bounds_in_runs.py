"""Whoever reads a slow file in a run, the reading ends with the run or at that caller's limit."""

import pytest

from autoagent.core.errors import CommandError, Halt
from autoagent.documents import bounds, document_text, limits, worker
from autoagent.engine.run import Run
from autoagent.proof import time_limit
from autoagent.web.deadline import Deadline
from tests.documents import costly, stand_ins
from tests.scripted import call, done

pytestmark = pytest.mark.timeout(40)


@pytest.fixture
def endless(monkeypatch):
    """Each reader spins for ever. The list holds the workers that were asked."""
    asked, ask = [], worker.Worker.ask

    def spin(self, job, check):
        asked.append(self)
        return ask(self, job._replace(read=stand_ins.spin), check)

    monkeypatch.setattr(worker.Worker, "ask", spin)
    monkeypatch.setattr(limits, "MAX_SECONDS", 600)
    return asked


def halt_while_reading(monkeypatch, asked, status):
    def checkpoint(run):
        if asked:
            raise Halt(status, "It is over.")

    monkeypatch.setattr(Run, "checkpoint", checkpoint)


@pytest.mark.parametrize("status", ["capped", "stopped"])
def test_a_run_ends_in_the_middle_of_a_mailbox(status, play, workspace, endless, monkeypatch):
    (workspace / "a.mbox").write_bytes(costly.mailbox(3))
    halt_while_reading(monkeypatch, endless, status)
    assert play(call("read_file", file="a.mbox"), done()).result["status"] == status
    assert [each.is_alive() for each in endless] == [False]


def test_a_run_goes_on_after_a_refused_file(play, workspace):
    (workspace / "a.odt").write_bytes(costly.repeated_cells(4))
    (workspace / "b.odt").write_bytes(costly.repeated_cells(1, times=2))
    run = play(call("read_file", file="a.odt"), call("read_file", file="b.odt"), done())
    assert '"a.odt" is over the limit of 20,000,000 characters' in run.results[0]
    assert run.results[1].startswith("| ten letters | ten letters |")


def test_proof_has_one_limit_for_all_its_files(play, endless, monkeypatch):
    monkeypatch.setattr(time_limit, "MAX_SECONDS", 0.2)
    writes = [call("write_to_file", file=f"{name}.json", text="{}") for name in "abc"]
    assert play(*writes, done()).result["status"] == "completed"
    assert len(endless) <= 2  # One at the claim, and one for the summary.


def test_finished_work_stands_if_time_runs_out_in_the_last_proof(play, endless, monkeypatch):
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", 0)
    halt_while_reading(monkeypatch, endless, "capped")
    # A claim that admits to undone work is first judged for the summary.
    claim = call("task_complete", reason="Half done.", unmet=["The rest."])
    run = play(call("write_to_file", file="a.json", text="{}"), claim)
    assert (run.result["status"], len(endless)) == ("partial", 1)


def test_a_page_that_is_given_up_is_read_no_further(endless):
    def checkpoint():
        if endless:
            raise CommandError("Given up.")

    with pytest.raises(CommandError, match="Given up"):
        Deadline("It", 600, checkpoint).wait_for(lambda: document_text(b"", "a"), grace=30)
    assert not endless[0].is_alive()
    assert endless[0] not in bounds._idle
