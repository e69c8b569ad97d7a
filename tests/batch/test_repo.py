"""`--repo`: real runs and real git. Only the last test pays for Dask's processes."""

import json
import os
import signal
import sys
import threading
from collections import Counter, deque
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from autoagent.batch.description import describe
from autoagent.batch.messages import Begun, CostReport, JobResult
from autoagent.batch.repository import BranchNames
from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.records import Usage
from autoagent.runs.result import Result
from tests.batch.rig import job_of, results, until
from tests.commands.test_repository import _identity, git, repository  # noqa: F401
from tests.extras import needs
from tests.safety.crashes import Crash, crashing
from tests.scripted import Raw, Stream, call, done

pytestmark = needs("distributed", "cluster")

# With --price 0,100, each reply costs a cent.
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


class InlineCluster:
    """One worker, in this process. A `Crash` is its death, which takes its reports with it."""

    topic, deaths = "topic", 0

    def __init__(self):
        self._news = deque()

    def places(self):
        return 1

    def submit(self, request):
        from autoagent.batch import worker

        meter = worker._Meter(request, self._news.append)
        is_doomed, self.deaths = self.deaths > 0, self.deaths - 1
        try:
            with crashing(lambda event: is_doomed and event.type == "call_finished"):
                ending = worker._work_on_branch(request, request.on_branch, meter, lambda: True)
            costs = {"known_usd": meter.known_usd, "hit_cost_cap": meter.hit_cost_cap}
            self._news.append((request.attempt, JobResult(ending=ending, **costs)))
        except Crash:
            self._news = deque(n for n in self._news if not isinstance(n, Begun | CostReport))
            self._news.append((request.attempt, None))

    def wait(self):
        return self._news.popleft() if self._news else None

    def last_reports(self):
        return ()


def appending(steps):
    """Each job appends 0, 1... to a file named after it, so a repeated step would show."""
    counts = Counter()

    def respond(request):
        job = job_of(request)
        step, counts[job] = counts[job], counts[job] + 1
        is_done = step >= steps or job == "idle"
        reply = done() if is_done else call("append_to_file", file=job, text=str(step))
        return Stream(reply, usage=USAGE)

    return respond


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", {"a": "1\n", "sub/b": "1\n"})


@pytest.fixture
def model(server):
    return ["--base-url", server.url, "--model", "test-model", "--price", "0,100"]


@pytest.fixture
def batch(cli, repo, model, tmp_path, monkeypatch):
    module = SimpleNamespace(open_cluster=lambda *_: nullcontext(InlineCluster()))
    monkeypatch.setitem(sys.modules, "autoagent.batch.cluster", module)

    def run(rows, *flags, repo=repo):
        (tmp_path / "jobs.csv").write_text("\n".join(["id,goal,files,check", *rows]))
        ran = cli("batch", tmp_path / "jobs.csv", "--repo", repo, "--json", *model, *flags)
        ran.jobs = {line["id"]: line for line in ran.events("result")}
        return ran

    return run


def test_each_job_ends_as_a_branch_and_no_branch_is_replaced(batch, cli, server, repo, tmp_path):
    (repo / "a").write_text("draft\n")
    (tmp_path / "given.txt").write_text("given")
    git(repo, "branch", "autoagent/2")
    server.respond, out = appending(1), repo / "sub/out"
    rows = ["1,Do job one,given.txt,test -f given.txt", "2,Do job two", "3,Do job idle"]

    ran = batch(rows, "--out", out, repo=repo / "sub")

    branches = [job["branch"] for job in ran.jobs.values()]
    assert (ran.code, branches) == (0, ["autoagent/1", "autoagent/2-2", None]), ran.err
    changed = [git(repo, "diff", "--name-only", "main", f"autoagent/{n}") for n in (1, 2, "2-2")]
    assert (changed, git(repo, "status", "-sb")) == (["sub/one", "", "sub/two"], "## main\n M a")
    assert [line["run"] for line in ran.events("started")] == [j["run"] for j in ran.jobs.values()]
    assert cli("show", "2", "--json").result["run"] == ran.jobs["2"]["run"]
    assert "2: completed, on autoagent/2-2" in ran.err
    text = Path(ran.jobs["1"]["description"]).read_text()
    assert text.startswith("# Do job one\n\n**Completed, and proven.**")
    assert git(repo, "rev-parse", "autoagent/1")[:10] in text

    (out / "1.md").write_text("Mine.")
    (out / "2.md").write_text("Mine too.")
    git(repo, "branch", "-D", "autoagent/2-2")
    ran = batch(["1,Do job anew", *rows[1:]], "--out", out, repo=repo / "sub")

    assert [(s["id"], s["branch"]) for s in ran.events("started")] == [("1", "autoagent/1-2")]
    assert git(repo, "show", "autoagent/1:sub/one") == "0"
    assert [(out / n).read_text() for n in (".batch/replaced/1.md", "2.md")] == [
        "Mine.",
        "Mine too.",
    ]
    assert "with --repo" in cli("batch", tmp_path / "jobs.csv", "--out", out).err


def test_a_run_goes_on_after_a_death_and_a_cap_and_pays_once(batch, server, repo, monkeypatch):
    server.respond, rows = appending(6), ["x,Do job x"]
    with monkeypatch.context() as patch:
        patch.setattr(InlineCluster, "deaths", 1)
        first = batch(rows, "--max-total-cost", 0.025)
    assert (first.jobs["x"]["status"], len(server.requests)) == ("capped", 3)
    assert "Lost the worker of x" in first.err

    second = batch(rows, "--max-total-cost", 1, "--max-cost", 0.045)
    assert (second.jobs["x"]["status"], len(server.requests)) == ("capped", 5)

    last = batch(rows)
    assert (last.code, last.jobs["x"]["run"]) == (0, first.jobs["x"]["run"])
    assert (git(repo, "show", "autoagent/x:x").split(), len(server.requests)) == (["012345"], 7)
    assert "1 completed · $0.0700" in last.err


def test_a_job_that_was_finished_by_hand_is_completed(batch, cli, server):
    server.respond = Raw(401)
    assert batch(["x,Do job x"]).jobs["x"]["status"] == "failed"
    server.respond = appending(1)
    description = Path(batch(["x,Do job x"], "-l", 1).jobs["x"]["description"])
    assert "Not finished: capped" in description.read_text()
    assert cli("resume", "x").code == 0

    ran = batch(["x,Do job x"], "-l", 1)

    assert (ran.code, ran.events("started"), "$0.0200" in ran.err) == (0, [], True)
    assert "**Completed" in description.read_text()


def test_what_would_fail_every_job_is_refused_first(batch, cli, server, repo, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    (repo / "new").mkdir()
    (repo / "x.md").write_text("Mine.")
    rows = ["x,Do job x"]
    for ran, said in [
        (batch(rows, "--scheduler", "tcp://127.0.0.1:1"), "Drop --scheduler"),
        (batch(rows, repo=tmp_path / "absent"), "not a folder"),
        (batch(rows, repo=tmp_path), "part of none"),
        (batch(rows, repo=tmp_path / "empty"), "has none"),
        (batch(rows, repo=repo / "new"), "has nothing in"),
        (batch(rows, "--out", repo), "x.md is not from a batch"),
        (cli("batch", tmp_path / "jobs.csv"), "--out, or a repository with --repo"),
    ]:
        assert (ran.code, said in ran.err) == (2, True), ran.err
    assert not server.requests


def test_every_id_gets_a_name_of_its_own_that_git_takes(repo):
    ids = ["a b", "a-b", "c..d", "e.lock"]
    names = BranchNames(repo, ids)
    chosen = [names.choose(job)[0].removeprefix("autoagent/") for job in ids]
    assert chosen == ["a-b-2", "a-b", "c-d", "e-lock"]
    git(repo, "branch", "autoagent")
    assert names.choose("f")[0] == "autoagent-f"


def test_a_description_leaks_nothing_and_renders_as_text(repo, tmp_path):
    home, key = Home(tmp_path / "state"), "sk-secret-1234567890abcdef"
    copy = home.root / "workspaces/ab/runs/1-2/copies/work-1/files/repo"
    markup = "```\n<img src=x> ![a](http://b/c) @ida closes #1 `"
    said = f"{markup}\n{key} {repo}/a {copy}/sub/b {tmp_path}/notes.txt /api/users"
    result = Result("r", "partial", said, 1, [], Usage(), 0, repo, doubts=[said], unmet=[markup])

    text = describe("Mend <b>#7</b>", result, Environment({"OPENAI_API_KEY": key}), home)

    assert (key in text, str(tmp_path) in text) == (False, False)
    assert " a sub/b " in text
    assert "notes.txt /api/users" in text
    inline = [child for token in MarkdownIt().parse(text) for child in token.children or ()]
    assert {t.type for t in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not any("@ida" in t.content for t in inline if t.type == "text")


def test_a_detached_batch_is_told_stopped_and_resumed(batch, cli, spawn, server, repo, model):
    jobs, release, answer = repo.parent / "jobs.csv", threading.Event(), appending(99)
    jobs.write_text("id,goal\nx,Do job x\n")

    def respond(request):
        if len(server.requests) > 1:
            release.wait(60)
        return answer(request)

    server.respond = respond
    client = spawn("batch", jobs, "--repo", repo, "--detach", "--json", *model)
    started, detached = map(json.loads, client.communicate(timeout=60)[0].splitlines())
    out, log = Path(detached["out"]), Path(detached["log"])
    try:
        assert (client.returncode, os.getsid(detached["pid"])) == (0, detached["pid"])
        assert started["run"] in (out / "runs.jsonl").read_text()
        until(lambda: len(server.requests) == 2)
        threading.Timer(0.3, release.set).start()
        assert cli("tell", "--run", "x", "Be brief.").code == 0
        until(lambda: "Be brief." in server.requests[-1].text)
    finally:
        release.set()
        with suppress(ProcessLookupError):
            os.kill(detached["pid"], signal.SIGTERM)
    until(lambda: "run this again" in log.read_text())
    assert f"x: stopped, on autoagent/x (run {started['run']})" in log.read_text()

    server.script(done())
    assert batch(["x,Do job x"]).code == 0
    assert [(r["status"], r["run"]) for r in results(out)] == [("completed", started["run"])]
