"""With real Dask processes. Each costs seconds, so one test covers a whole story."""

import signal
import socket
import threading
from collections import Counter
from contextlib import closing, suppress

import pytest

from tests.batch.rig import SeparateCluster, is_first, job_of, results, two_steps, until
from tests.extras import needs
from tests.scripted import done

psutil = pytest.importorskip("psutil", reason="needs the cluster extra")
pytestmark = needs("distributed", "cluster")


def test_a_killed_worker_costs_only_the_job_that_it_held(cli, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-client-1")
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/given.txt").write_text("given")
    (tmp_path / "seed/.env").write_text("TOKEN=never-sent-1")
    jobs, out = tmp_path / "jobs.csv", tmp_path / "out"
    jobs.write_text("id,goal,files\n" + "".join(f"{n},Do job {n},seed\n" for n in range(6)))
    victims, seen, killed = [], set(), threading.Event()

    def respond(request):
        key = next(v for v in request.headers.values() if "Bearer" in v).removeprefix("Bearer ")
        seen.add(key)
        if key == "key-of-a-1" and not is_first(request):
            victims.append(job_of(request))
            if len(victims) == 2:
                cluster.processes["a"].kill()
                killed.set()
        elif not is_first(request):
            assert killed.wait(90)
        return two_steps(request)

    server.respond = respond
    with closing(SeparateCluster(tmp_path / "cluster", "ab")) as cluster:
        cluster.wait_for_workers()
        model = ["--base-url", server.url, "--model", "test-model", "--max-total-cost", "20"]
        ran = cli("batch", jobs, "--out", out, "--scheduler", cluster.address, *model)
        until(lambda: not any((tmp_path / "cluster/b/home/batch").iterdir()))

    assert ran.code == 0, ran.out + ran.err
    assert [(r["id"], r["files"]) for r in results(out)] == [(n, ["out.txt"]) for n in "012345"]
    for n in "012345":
        assert {p.name: p.read_text() for p in (out / n).iterdir()} == {
            "out.txt": n,
            "given.txt": "given",
        }
    starts = Counter(job_of(request) for request in server.requests if is_first(request))
    assert starts == Counter("012345") + Counter([victims[1]])
    assert seen == {"key-of-a-1", "key-of-b-1"}
    assert "The price of test-model is unknown, so --max-total-cost" in ran.out


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_ctrl_c_leaves_no_worker_and_local_runs_can_be_shown(cli, spawn, server, tmp_path):
    jobs, out, release = tmp_path / "jobs.csv", tmp_path / "out", threading.Event()
    jobs.write_text("id,goal\nquick,Do job quick\nslow,Do job slow\nlast,Do job last\n")
    server.respond = lambda r: (
        two_steps if job_of(r) == "quick" or is_first(r) else release.wait(60) and done()
    )
    model = ["--base-url", server.url, "--model", "test-model"]
    client = spawn("batch", jobs, "--out", out, "--workers", 1, *model)
    until(lambda: any(job_of(r) == "slow" and not is_first(r) for r in server.requests))
    processes = [psutil.Process(client.pid), *psutil.Process(client.pid).children(recursive=True)]
    addresses = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # A short-lived child, such as git.
            addresses |= {connection.laddr.ip for connection in process.net_connections()}
    assert addresses == {"127.0.0.1"}
    assert "Another batch is at work" in cli("batch", jobs, "--out", out).err

    client.send_signal(signal.SIGINT)
    _, errors = client.communicate(timeout=30)
    release.set()

    assert (client.returncode, errors) == (130, "")
    # A killed worker's sandbox ends by itself, a moment later.
    until(lambda: not any(map(is_alive, processes)))
    assert [r["status"] for r in results(out)] == ["completed", "stopped", "stopped"]
    assert cli("show", results(out)[0]["run"], "--json").result["files"] == ["out.txt"]
    assert cli("undo", "-w", out / "quick").code == 0
    assert not (out / "quick/out.txt").exists()
    assert (out / ".batch/unfinished/slow/out.txt").read_text() == "slow"


def test_a_scheduler_that_does_not_answer_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("autoagent.batch.cluster.CONNECT_SECONDS", 0.1)
    (tmp_path / "jobs.txt").write_text("Do job 1")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        ran = cli("batch", tmp_path / "jobs.txt", "--out", tmp_path / "out", "--scheduler", address)
    assert ran.code == 1
    assert f"No Dask scheduler answered at {address}" in ran.err
