"""What the client decides, against a cluster that plays a script: money, reruns and refusals."""

import sys
from collections import deque
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from autoagent.batch.messages import CostReport, JobOutcome, JobResult
from autoagent.batch.transfer import Entry
from tests.batch.rig import results

REQUEST_USD = 0.01


class PlayedCluster:
    """A goal such as "3 a" takes 3 requests. Like a run, it may pass its cap by one reply."""

    topic = "topic"

    def __init__(self):
        self.goals, self.paid, self._attempts = [], 0.0, deque()

    def places(self):
        return 4

    def submit(self, request):
        self.goals.append(request.options["goals"])
        self._attempts.append(self._attempt(request))

    def wait(self):
        if not self._attempts:
            return None
        attempt = self._attempts.popleft()
        if isinstance(news := next(attempt), CostReport):
            self._attempts.append(attempt)
        return news

    def last_reports(self):
        return ()

    def _attempt(self, request):
        goal, cap, usd = request.options["goals"], request.options["max_cost"], 0.0
        ending = JobOutcome(run="r", status="failed" if "fail" in goal else "completed", reason="")
        for _ in range(int(goal.split()[0])):
            if cap and usd + REQUEST_USD / 2 >= cap:
                ending = JobOutcome(run="r", status="capped", reason="")
                break
            usd, self.paid = usd + REQUEST_USD, self.paid + REQUEST_USD
            yield CostReport(
                attempt=request.attempt, model="m", request_usd=REQUEST_USD, attempt_usd=usd
            )
        files = [Entry(b"../x" if "hostile" in goal else b"goal.txt", "file", 0o644, goal.encode())]
        capped = ending.status == "capped"
        result = JobResult(ending=ending, known_usd=usd, files=files, hit_cost_cap=capped)
        yield request.attempt, None if "die" in goal else result


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def batch(cli, tmp_path, out, monkeypatch):
    monkeypatch.setattr("autoagent.batch.launch.find_spec", lambda _: True)

    def run(goals, *flags, header="id,goal"):
        cluster = PlayedCluster()
        module = SimpleNamespace(open_cluster=lambda *_: nullcontext(cluster))
        monkeypatch.setitem(sys.modules, "autoagent.batch.cluster", module)
        rows = [header, *(f"{n},{goal}" for n, goal in enumerate(goals))]
        (tmp_path / "jobs.csv").write_text("\n".join(rows))
        ran = cli("batch", tmp_path / "jobs.csv", "--out", out, "--scheduler", "played", *flags)
        ran.goals, ran.paid = cluster.goals, cluster.paid
        ran.statuses = [line["status"] for line in results(out)]
        return ran

    return run


def test_a_second_call_does_only_the_failed_the_changed_the_torn_and_the_new(batch, out):
    first = batch(["1 same", "1 fail", "1 old", "1 torn"])
    assert (first.code, first.statuses) == (1, ["completed", "failed", "completed", "completed"])
    (out / "results.jsonl").write_bytes((out / "results.jsonl").read_bytes()[:-20])

    second = batch(["1 same", "1 fail", "1 changed", "1 torn", "1 new"], "--json")

    assert second.goals == ["1 fail", "1 changed", "1 torn", "1 new"]
    assert [r["id"] for r in results(out)] == sorted(r["id"] for r in second.lines) == [*"01234"]
    assert (out / "2/goal.txt").read_text() == "1 changed"
    assert (out / ".batch/replaced/2/goal.txt").read_text() == "1 old"


def test_a_file_that_the_user_put_in_a_failed_jobs_folder_outlives_any_number_of_calls(batch, out):
    for n in range(4):
        ran = batch(["1 fail"])
        (out / "0/mine.txt").write_text(str(n))

    kept = {str(p.parent.relative_to(out)): p.read_text() for p in out.rglob("mine.txt")}
    older = {".batch/replaced/0~1": "0", ".batch/replaced/0~2": "1"}
    assert kept == {"0": "3", ".batch/replaced/0": "2", **older}
    assert "are kept in" in ran.out


def test_changed_input_files_make_a_job_unfinished(batch, tmp_path):
    calls = []
    for text in ("one", "one", "two"):
        (tmp_path / "data.txt").write_text(text)
        calls.append(batch(["1 a,data.txt"], header="id,goal,files"))
    assert [(len(ran.goals), ran.code) for ran in calls] == [(1, 0), (0, 0), (1, 0)]


@pytest.mark.parametrize("total", [0.001, 0.1, 0.25, 0.5])
def test_the_total_cap_holds_in_flight_and_across_calls(batch, total):
    goals = ["2 a", "3 b", "2 die", "5 c"] * 8
    calls = [batch(goals, "--max-total-cost", total) for _ in range(2)]
    assert total - 3 * REQUEST_USD <= sum(ran.paid for ran in calls) <= total + REQUEST_USD / 2
    assert len(calls[0].goals) < len(goals)
    assert (calls[1].code, len(calls[1].statuses)) == (1, len(goals))
    assert "higher --max-total-cost" in calls[1].out


def test_a_job_that_outgrew_its_share_gets_what_the_others_left(batch):
    assert batch(["30 dear", "1 a", "1 b", "1 c"], "--max-total-cost", 1).code == 0


def test_money_is_left_for_a_worker_that_joins_late(batch, monkeypatch):
    at_once = []

    def places(cluster):
        at_once.append(len(cluster._attempts))
        return 2 if cluster.paid else 1

    monkeypatch.setattr(PlayedCluster, "places", places)
    assert batch(["5 a", "5 b"], "--max-total-cost", 1).code == 0
    assert max(at_once) == 2


def test_max_cost_caps_each_job_and_the_rest_go_on(batch):
    ran = batch(["9 a", "1 b"], "--max-cost", 0.03, "--max-total-cost", 1)
    assert (ran.statuses, len(ran.goals)) == (["capped", "completed"], 2)


def test_a_deadly_or_hostile_job_fails_alone(batch, out):
    ran = batch(["1 die", "1 hostile", "1 fine"])
    assert ran.statuses == ["failed", "failed", "completed"]
    assert ran.goals.count("1 die") == 3
    assert not list(out.rglob("x"))


@pytest.mark.parametrize("name", ["0", "results.jsonl"])
def test_what_no_batch_made_is_never_replaced(batch, out, name):
    out.mkdir()
    (out / name).write_text('{"status": "mine"}')
    ran = batch(["1 a"])
    assert (ran.code, ran.goals, (out / name).read_text()) == (2, [], '{"status": "mine"}')


def test_a_missing_extra_is_named(batch, monkeypatch):
    monkeypatch.setattr("autoagent.batch.launch.find_spec", lambda _: None)
    assert 'pip install ".[cluster]"' in batch(["1 a"]).err
