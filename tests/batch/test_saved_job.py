from contextlib import nullcontext
from pathlib import Path

import pytest

from autoagent.batch.jobs import read_jobs
from autoagent.batch.launch import plan_batch
from autoagent.batch.messages import JobResult
from autoagent.batch.saved_job import SavedJob
from autoagent.cli.settings_files import for_batch
from autoagent.config.sources import load_environment
from autoagent.core.errors import UsageError
from tests.extras import needs

JOB = """goals = ["Report on {sales_region} above {least} in {file}."]
[parameters]
sales_region = {type = "text"}
least = {type = "number", default = 1}
file = "all.csv"
"""


@pytest.fixture
def rows(cli):
    (folder := Path(".autoagent/jobs/weekly")).mkdir(parents=True)
    (folder / "job.toml").write_text(JOB)
    cli("trust")

    def read(text, *given, name="rows.csv"):
        Path(name).write_bytes(text.encode())
        saved = SavedJob("weekly", given, load_environment(), None)
        return read_jobs(Path(name), lambda _: None, saved)

    return read


def test_a_cell_beats_the_flag_which_beats_the_default(rows):
    jobs = rows("\ufeffQ1\r\nSales Region;least;note\r\n007;2.50;x\r\n{least};;\r\n", "least=9")
    assert [job.goal for job in jobs] == [
        "Report on 007 above 2.50 in all.csv.",
        "Report on {least} above 9 in all.csv.",
    ]
    [job] = rows('{"id": 7, "sales_region": 12, "least": 1.10, "file": "b"}', name="rows.jsonl")
    assert (job.id, job.values) == ("7", {"sales_region": "12", "least": "1.10", "file": "b"})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("sales_region,least\na,1\nb,many", 'line 3: "least" must be a number'),
        ("least\n1", 'line 2: The job needs a value for "sales_region"'),
        ("sales_region,leest\na,1", 'Did you mean "least"'),
        ("north\nsouth", "a header must name"),
        ("sales_region\n", "holds no row"),
    ],
)
def test_a_faulty_row_is_refused_before_any_work(rows, text, said):
    with pytest.raises(UsageError, match=said):
        rows(text)


class InProcess:
    """Stands for Dask, which other tests start."""

    topic, request = "", None

    def places(self):
        return 1

    def last_reports(self):
        return []

    def submit(self, request):
        self.request = request

    def wait(self):
        from autoagent.batch.worker import _Meter, _work_in_folder

        request, meter = self.request, _Meter(self.request, lambda _: None)
        ending = _work_in_folder(request, Path(request.workspace), meter, lambda: True)
        return request.attempt, JobResult(ending=ending)


@needs("distributed", "cluster")
def test_each_row_replays_on_its_own_copy_until_the_data_changes(cli, monkeypatch):
    monkeypatch.setattr("autoagent.batch.cluster.open_cluster", lambda *_: nullcontext(InProcess()))
    (folder := Path(".autoagent/jobs/sums")).mkdir(parents=True)
    (folder / "job.toml").write_text(
        'goals = ["Pick {region}."]\n[parameters]\nregion = "n"\n'
        '[settings]\nfiles = "sales.csv"\nhold = true\n'
    )
    (folder / "script.py").write_text(
        "import os\n"
        "rows = [r for r in open('sales.csv') if r.startswith(os.environ['PARAM_REGION'])]\n"
        "open('picked.csv', 'w').writelines(rows)\n"
        "print('Saved picked.csv.')\n"
    )
    Path("workspace").mkdir()
    Path("sales.csv").write_text("n,1\ns,2\n")
    Path("own").mkdir()
    Path("own/sales.csv").write_text("n,7\n")
    Path("rows.csv").write_text("id,region,files\nnorth,n,own\nsouth,s,\n")
    cli("trust")
    words = ["rows.csv", "--job", "sums", "--out", "done", "--workers", 1, "--json"]
    batch = cli("batch", *words)
    assert [(line["status"], line["replayed"]) for line in batch.lines] == [("completed", True)] * 2
    assert Path("done/south/picked.csv").read_text() == "s,2\n"
    assert Path("done/north/picked.csv").read_text() == "n,7\n"
    assert not Path("workspace/picked.csv").exists()

    def fingerprints():
        return {task.job.id: task.fingerprint for task in planned("sums").tasks}

    assert fingerprints() == (before := {line["id"]: line["fingerprint"] for line in batch.lines})
    for changed in ("sales.csv", "workspace/rates.csv"):
        Path(changed).write_text("n,1\ns,3\n")
        assert [now == before[row] for row, now in fingerprints().items()] == [True, False]
        before = fingerprints()


def planned(job, **own):
    saved = SavedJob(job, [], load_environment(), None)
    own = dict.fromkeys(["repo", "workers", "scheduler", "max_total_cost"]) | own
    return plan_batch(Path("rows.csv"), {}, print, out=Path("done"), saved=saved, **own)


@needs("distributed", "cluster")
def test_rows_take_turns_in_a_repository_whose_lock_they_share(rows, monkeypatch):
    monkeypatch.setattr("autoagent.batch.launch.refuse_unfit", lambda *_: None)
    rows("sales_region\na\nb")
    assert planned("weekly", repo=Path(), workers=4).workers == 1


def test_the_folders_file_gives_a_row_only_what_the_job_does_not(rows, cli, capsys):
    with Path(".autoagent/jobs/weekly/job.toml").open("a") as file:
        file.write('[settings]\nmax_cost = 2\nmodel = "job"\ncheck = "true"')
    Path("autoagent.toml").write_text(
        'workspace = "data"\novernight = true\nmodel = "file"\ncheck = "false"'
    )
    cli("trust")
    saved = SavedJob("weekly", [], load_environment(), None)
    sent = saved.for_workers(for_batch({}, is_remote=False, of_job=saved.options))
    assert (saved.workspace.name, sent["max_cost"], sent["max_steps"]) == ("data", 2, 1000)
    assert (sent.keys() & {"model", "overnight"}, capsys.readouterr().err) == (set(), "")
