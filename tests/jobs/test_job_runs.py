"""Saving and replaying through the command line and the library."""

import runpy
import shutil
from pathlib import Path

import pytest

from autoagent import Agent, AutoagentError
from autoagent.config.sources import home_of, load_environment
from autoagent.core.settings import Settings
from autoagent.jobs.files import kept_options
from autoagent.jobs.state import JobState
from tests.scripted import call, done

JOB = Path(".autoagent/jobs/sums")
SCRIPT = """import csv, glob
rows = [r for n in sorted(glob.glob("in/*.csv")) for r in csv.DictReader(open(n))]
total = sum(int(r["amount"]) for r in rows if r["region"] == "North")
open("total.txt", "w").write(f"North: {total}")
print("Total:", total)
"""
MENDED = SCRIPT.replace('r["amount"]', 'r.get("amount") or r["net"]')


def export(name, *rows, header="region,amount"):
    Path("in").mkdir(exist_ok=True)
    Path("in", name).write_text("\n".join([header, *rows, ""]))


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(autouse=True)
def _read_in_this_process(monkeypatch):
    monkeypatch.setattr("autoagent.documents.worker_main.is_serving", True)


@pytest.fixture
def model(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("AUTOAGENT_MODEL", "test-model")
    return server


def test_a_job_is_saved_replayed_woken_and_mended(cli, model, monkeypatch):
    workspace, total = Path("workspace"), Path("workspace/total.txt")
    export("1.csv", "North,10", "South,5")
    look, work = call("read_file", file="in/1.csv"), call("execute_python_code", code=SCRIPT)
    model.script(look, work, done("It is 10."))
    goal = ["--goal", "Sum {region} into total.txt.", "--set", "region=North"]
    assert cli("run", "-c", "-f", "in", "--check", "test -s total.txt", *goal).code == 0
    assert "It can replay with no model." in cli("save", "sums").out
    assert str(Path.cwd()) not in (JOB / "job.toml").read_text()
    model.requests.clear()

    odd = "it's $(touch x)"
    export("2.csv", "North,7", f"{odd},3")
    result = cli("run", "--job", "sums", "--set", f"region={odd}", "--verify", "--json").result
    assert "It was not reviewed" in " ".join(result["proof_notes"])
    assert (result["replayed"], result["verified"], result["reason"]) == (True, True, "Total: 3")
    assert (total.read_text(), model.requests) == (f"{odd}: 3", [])
    assert cli("undo").code == 0
    assert total.read_text() == "North: 10"

    export("3.csv", "North,100", header="region,net")
    Path("in/1.csv").unlink()
    before = files_in(workspace)
    with monkeypatch.context() as keyless:
        keyless.delenv("OPENAI_BASE_URL")
        keyless.delenv("AUTOAGENT_MODEL")
        failed = cli("run", "--job", "sums", "--json")
    assert (failed.code, failed.result["replayed"], files_in(workspace)) == (1, False, before)
    assert 'in/3.csv lacks the column "amount"' in failed.result["reason"]

    model.script(*[done("All is well.")] * 2)
    idle = cli("resume", "--json").result
    assert idle["status"] == "partial"
    assert idle["unmet"][0].startswith("Bring total.txt up to date")

    model.script(call("execute_python_code", code=MENDED), done("It is 107."))
    woken = cli("resume")
    told = model.requests[0].text
    assert all(text in told for text in ("KeyError", "New: in/3.csv", "Total: 3", "PARAM_REGION"))
    assert 'the job "sums" was updated' in woken.out
    assert total.read_text() == "North: 107"

    export("4.csv", "North,20", header="region,net")
    result = Agent(job="sums", set={"region": "North"}).run()
    assert (result.replayed, result.reason, result.usage.total) == (True, "Total: 127", 0)
    runs = JobState(home_of(load_environment()), JOB).runs()
    assert [(run.status, run.replayed) for run in runs] == [
        ("completed", True),
        ("completed", False),
        ("completed", True),
    ]


def test_typed_text_replays_only_while_what_was_read_is_unchanged(cli, model):
    (notes := Path("workspace/notes.txt")).parent.mkdir()
    notes.write_text("Ship on Friday.")
    model.script(call("read_file", file="notes.txt"), done("They ship on Friday."))
    saved = cli("run", "-c", "--goal", "When do they ship?", "--save", "when")
    assert "but only until notes.txt changes" in saved.out
    assert Agent(job="when").run().reason == "They ship on Friday."

    model.script(done("Friday."))
    assert cli("resume", "--message", "In one word?").code == 0
    assert "read_file" in model.requests[-1].system

    notes.write_text("Ship on Monday.")
    model.script(*[done("They ship on Friday.")] * 2)
    result = Agent(job="when").run()
    assert (result.status, result.replayed) == ("partial", False)


def test_a_run_that_needs_a_model_is_saved_and_still_runs(cli, model):
    steps = [call("execute_python_code", code="print(agent.run('Greet.'))"), done("Hi."), done()]
    model.script(*steps, done("Hello."))
    saved = cli("run", "-c", "--goal", "Greet.", "--save", "greet")
    assert "It cannot replay, because it handed work to other agents" in saved.out
    result = Agent(job="greet").run()
    assert (result.reason, result.replayed) == ("Hello.", False)


def test_the_example_needs_trust_and_replays_without_a_model(cli, monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "examples/weekly", ".", dirs_exist_ok=True)
    monkeypatch.setattr("sys.argv", ["export.py", "exports"])
    runpy.run_path("export.py")
    with pytest.raises(AutoagentError, match="autoagent trust"):
        Agent(job="weekly").run()
    cli("trust")
    monkeypatch.delattr("autoagent.app.launch.Models")
    result = Agent(job="weekly").run()
    assert result.replayed
    assert result.reason.startswith("week-01: 29 orders, total 14235.92.")


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["--job", "sum"], 'Did you mean "sums"?'),
        (["--job", "sums", "--goal", "Other."], "Drop --goal"),
        (["--job", "sums", "--set", "top=many"], '"top" must be a whole number'),
        (["--job", "sums"], "is running already"),
        (["--goal", "Sum.", "--save", "../up"], "A job cannot be called"),
        (["--goal", "Sum.", "--no-replay"], "--no-replay needs --job"),
    ],
)
def test_a_run_that_cannot_start_says_why(cli, flags, error):
    JOB.mkdir(parents=True)
    (JOB / "job.toml").write_text('goals = "Sum the top {top}."\n[parameters]\ntop = 3\n')
    cli("trust")
    with JobState(home_of(load_environment()), JOB).running(Path("workspace")):
        assert error in cli("run", *flags).err
    if "running" in error:
        assert JobState(home_of(load_environment()), JOB).runs() == []


def test_a_job_keeps_a_flag_that_beat_the_users_file_and_not_that_files_own_values(
    tmp_path, monkeypatch
):
    (own := tmp_path / "own.toml").write_text("no_sandbox = true\nmax_steps = 7\n")
    monkeypatch.setenv("AUTOAGENT_SETTINGS", str(own))
    settings, folder = Settings(max_steps=7, max_cost=2.0), tmp_path / ".autoagent/jobs/a"
    kept, _ = kept_options(settings, folder, load_environment())
    assert kept == {"no_sandbox": False, "max_cost": 2.0}
