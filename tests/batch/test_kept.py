"""No batch deletes work. The real worker's code runs here in process, with a stand-in for Dask."""

import os
import sys
from collections import deque
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from autoagent.batch import transfer
from autoagent.batch.messages import JobResult
from tests.batch.rig import is_first, results
from tests.extras import needs
from tests.scripted import call, done

pytestmark = needs("distributed", "cluster")


class InlineCluster:
    """`after` is called as each attempt ends, and may return "die" or raise."""

    topic = "topic"

    def __init__(self, worker, after):
        self._worker, self._after, self._requests = worker, after, deque()

    def places(self):
        return 1

    def submit(self, request):
        self._requests.append(request)

    def wait(self):
        request = self._requests.popleft()
        result = JobResult.model_validate(self._worker.attempt(request.model_dump()))
        return request.attempt, None if self._after() == "die" else result

    def discard(self, attempt, _):
        self._worker.discard(attempt)

    def last_reports(self):
        return ()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def batch(cli, server, tmp_path, out, monkeypatch):
    """Runs the job "a", which writes report.md. `leave` then adds to its workspace."""
    from autoagent.batch import worker

    (scratch := tmp_path / "dask").mkdir()
    dask_worker = SimpleNamespace(name="w", address="w", local_directory=str(scratch))
    dask_worker.log_event = lambda *_: None
    dask_worker.status = SimpleNamespace(name="running")
    executing = SimpleNamespace(get=lambda _: SimpleNamespace(state="executing"))
    dask_worker.state = SimpleNamespace(tasks=executing)
    never_begun = SimpleNamespace(is_set=lambda: False, set=lambda: None)
    dask = SimpleNamespace(get_worker=lambda: dask_worker, Event=lambda _: never_begun)
    monkeypatch.setattr(worker, "_dask", dask)
    (tmp_path / "jobs.csv").write_text("id,goal\na,Write report.md")

    def run(*flags, leave=lambda _: None, after=lambda: None):
        def respond(request):
            if is_first(request):
                return call("write_to_file", file="report.md", text="found")
            places = [*scratch.iterdir(), *out.glob(".batch/work/*")]
            leave(max((p for p in places if not p.is_symlink()), key=os.path.getmtime))
            return done()

        server.respond = respond
        module = SimpleNamespace(open_cluster=lambda *_: nullcontext(InlineCluster(worker, after)))
        monkeypatch.setitem(sys.modules, "autoagent.batch.cluster", module)
        model = ["--base-url", server.url, "--model", "test-model"]
        return cli("batch", tmp_path / "jobs.csv", "--out", out, *model, *flags)

    return run


def on_the_worker():
    return list(Path(os.environ["AUTOAGENT_HOME"]).glob("batch/*"))


def large(workspace):
    with (workspace / "left").open("wb") as file:
        file.truncate(201_000_000)


def many(workspace):
    (workspace / "left").mkdir()
    for n in range(transfer.MAX_ENTRIES):
        (workspace / "left" / str(n)).touch()


def deep(workspace):
    (workspace / ("left/" * (transfer.MAX_DEPTH + 1))).mkdir(parents=True)


def secret(workspace):
    (workspace / ".env").write_text("TOKEN=only-copy-1")


def link_out(workspace):
    (workspace / "left").symlink_to("/")


def stop():
    raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def _few_entries(monkeypatch):
    monkeypatch.setattr(transfer, "MAX_ENTRIES", 120)


def test_a_local_job_keeps_all_that_it_leaves(batch, out):
    def leave(workspace):
        for make in (large, many, deep, secret, link_out):
            (workspace / make.__name__).mkdir()
            make(workspace / make.__name__)

    ran = batch(leave=leave)

    assert ran.code == 0, ran.out
    assert (out / "a/report.md").read_text() == "found"
    assert (out / "a/large/left").stat().st_size == 201_000_000
    assert len(os.listdir(out / "a/many/left")) == transfer.MAX_ENTRIES
    assert (out / "a/deep" / ("left/" * 101)).is_dir()
    assert (out / "a/secret/.env").read_text() == "TOKEN=only-copy-1"
    assert os.readlink(out / "a/link_out/left") == "/"
    assert not (out / ".batch/unfinished").exists()


@pytest.mark.parametrize("leave", [large, many, deep, secret, link_out])
def test_what_cannot_travel_stays_on_the_worker_and_the_rest_arrives(batch, out, leave):
    ran = batch("--scheduler", "inline", leave=leave)

    [kept], [line] = on_the_worker(), results(out)
    assert (out / "a/report.md").read_text() == "found"
    assert sorted(os.listdir(kept)) == [".env" if leave is secret else "left", "report.md"]
    assert not (out / "a/.env").exists()
    assert str(kept) in line["reason"] + "".join(line["notices"])
    assert ran.code == (0 if leave in (secret, link_out) else 1)


def test_a_worker_keeps_nothing_that_has_arrived(batch, out):
    assert batch("--scheduler", "inline").code == 0
    assert (os.listdir(out / "a"), on_the_worker()) == (["report.md"], [])


def test_a_job_that_ends_as_the_client_stops_stays_on_the_worker(batch):
    ran = batch("--scheduler", "inline", after=stop)
    [kept] = on_the_worker()
    assert (ran.code, (kept / "report.md").read_text()) == (130, "found")
    assert kept.name in ran.out


def test_a_local_job_that_ends_as_the_client_stops_is_set_aside_with_its_run(batch, cli, out):
    ran = batch(after=stop)
    assert (ran.code, "is kept in" in ran.out) == (130, True)
    assert batch().code == 0
    assert (out / ".batch/unfinished/a/report.md").read_text() == "found"
    assert cli("show", "-w", out / ".batch/unfinished/a", "--json").result["files"] == ["report.md"]


def test_each_dead_workers_attempt_is_set_aside(batch, out):
    assert batch(after=lambda: "die").code == 1
    reports = out.glob(".batch/unfinished/*/report.md")
    assert sorted(path.parent.name for path in reports) == ["a", "a~1", "a~2"]


def test_a_finished_job_that_cannot_be_placed_is_kept(batch, out):
    batch(after=stop)  # So that the folder is a batch's.

    def block():
        (out / "a").mkdir()
        (out / ".batch/replaced").touch()

    assert "Cannot write" in batch(after=block).err
    assert (out / ".batch/unfinished/a~1/report.md").read_text() == "found"


def test_a_folder_that_is_set_aside_takes_its_history_along(batch, cli, server, out):
    runs = []
    for _ in range(3):
        batch()
        runs.append(results(out)[0]["run"])
        server.respond = lambda _: done()
        assert cli("resume", runs[-1], "-c", "--message", "Again").code == 0
        (out / "results.jsonl").unlink()

    assert cli("undo", runs[0]).code == 0
    assert not (out / ".batch/replaced/a~1/report.md").exists()
    assert runs[1] in cli("undo", "-w", out / ".batch/replaced/a").out
    assert list(out.rglob("report.md")) == [out / "a/report.md"]


def test_the_run_of_a_removed_folder_leaves_the_next_one_alone(batch, cli, out, tmp_path):
    batch()
    first = results(out)[0]["run"]
    (out / "a").rename(tmp_path / "mine")
    batch()

    assert "is gone" in cli("undo", first).err
    assert (out / "a/report.md").exists()
