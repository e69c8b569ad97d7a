import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from autoagent.app.notify import Notifier, fitted
from autoagent.cli import scheduled_run
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.jobs.state import JobState
from autoagent.schedules.schedule import read
from tests.scripted import done

OWN_LINES = b"CRON_TZ=Asia/Tokyo\r\n# caf\xe9\n\n1 2 * * * echo 50\\% # autoagent-weekly\n"
# Stands for the real one, so that no test can touch the developer's own table.
CRONTAB = """#!/bin/sh
[ -e "$0.broken" ] && { echo "crontab: cannot read the spool" >&2; exit 1; }
[ "$1" = - ] && exec cat >"$0.table"
cat "$0.table" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    for name, text in (("crontab", CRONTAB), ("systemctl", "exit 1"), ("launchctl", "exit 1")):
        (tmp_path / name).write_text(text if name == "crontab" else f"#!/bin/sh\n{text}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("autoagent.schedules.cron._daemon_may_run", lambda: True)
    return tmp_path / "crontab.table"


@pytest.fixture
def job(cli, table):
    (folder := Path(".autoagent/jobs/weekly").absolute()).mkdir(parents=True)
    text = 'goals = ["Greet {who}."]\n[parameters]\nwho = "all"\n'
    (folder / "job.toml").write_text(text)
    assert cli("trust").code == 0
    return folder


def test_other_lines_of_the_crontab_are_never_harmed(cli, job, table):
    assert cli("schedule", "weekly", "@daily", "--print").out.startswith("# crontab\n0 0 * * * ")
    assert not table.exists()
    table.write_bytes(OWN_LINES)
    for cron in ("@daily", "30 6 * * mon"):
        said = cli("schedule", "weekly", cron, "--json").result
    assert (said["scheduler"], len(said["next"])) == ("cron", 3)
    ours, rest = table.read_bytes().split(b"\n", 1)
    assert (ours.startswith(b"30 6 * * 1 "), rest) == (True, OWN_LINES)

    (broken := table.with_suffix(".broken")).touch()
    for words in (["@hourly"], ["--remove"]):
        refused = cli("schedule", "weekly", *words)
        assert (refused.code > 0, "cannot read the spool" in refused.err) == (True, True)
    broken.unlink()
    shutil.rmtree(job)
    assert cli("jobs", "--json").result["schedule"]["cron"] == "30 6 * * mon"
    assert cli("schedule", "weekly", "--remove", "--json").result["removed"]
    assert (table.read_bytes(), cli("jobs", "--json").out) == (OWN_LINES, "")


def test_a_secret_of_the_shell_is_named_and_not_kept(cli, job, monkeypatch):
    secrets = {
        "OPENAI_API_KEY": "short",
        "HTTPS_PROXY": "http://me:pw@proxy",
        "BRAVE_API_KEY": "b1",
        "SPARE": "s1",
        "AUTOAGENT_MEMORY": "http://me:pw@127.0.0.1:1/notes",
    }
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("WORK_KEY", "w1")
    Path(".env").write_text("BRAVE_API_KEY=b1\nGEMINI_API_KEY=${WORK_KEY}\n")
    Path("autoagent.toml").write_text('fallback_models = "m@http://127.0.0.1:1/v1 key=SPARE"')
    cli("trust")
    said = cli("schedule", "weekly", "@daily", "--json").result
    [lost] = [text for text in said["warnings"] if "Only your shell" in text]
    assert [name in lost for name in secrets] == [True, True, False, True, True]
    assert "GEMINI_API_KEY" in lost
    assert not [name for name in secrets if name in json.dumps(said["files"])]


def test_a_job_that_could_not_run_is_not_scheduled(cli, job, table):
    assert 'no parameter "what"' in cli("schedule", "weekly", "@daily", "--set", "what=1").err
    (job / "job.toml").write_text('goals = ["Something else."]')
    assert "autoagent trust" in " ".join(cli("schedule", "weekly", "@daily").err.split())
    assert not table.exists()


@pytest.mark.parametrize("file", ["job.toml", "schema.json"])
def test_jobs_marks_one_that_has_lost_its_trust(cli, job, file):
    (job / "schema.json").write_text('{"type": "object"}')
    (job / "job.toml").write_text(f'goals = "Go"\n[settings]\noutput_schema = "{job}/schema.json"')
    cli("trust")
    assert cli("jobs", "--json").result["problem"] is None
    (job / file).write_text((job / file).read_text() + "\n")
    assert "has changed since you trusted it" in cli("jobs", "--json").result["problem"]


def test_what_a_job_replaces_in_the_folders_file_needs_no_trust(cli, job, monkeypatch):
    def start(host, settings, runner):
        raise UsageError(f"Started with {settings.max_steps}.")

    monkeypatch.setattr("autoagent.app.launch.start", start)
    (job / "job.toml").write_text('goals = "Go"\n[settings]\nmax_steps = 20')
    cli("trust")
    Path("autoagent.toml").write_text("max_steps = 200")
    for ask in (None, pytest.fail):
        monkeypatch.setattr("autoagent.cli.trust_prompt.asking_for_trust", lambda ask=ask: ask)
        assert "Started with 20." in cli("run", "--job", "weekly").err


def test_a_refused_start_is_told_to_the_files_last_trusted_address(cli, job, monkeypatch):
    (file := Path("autoagent.toml")).write_text('notify = "json://127.0.0.1:1"')
    cli("trust")
    monkeypatch.setenv("AUTOAGENT_NOTIFY", "json://127.0.0.1:2")  # Which no night will have.
    schedule = read(Path(cli("schedule", "weekly", "@daily", "--json").result["log"]).parent)
    file.write_text('notify = "json://127.0.0.1:3"')
    assert scheduled_run._addresses(schedule, Environment({})) == ("json://127.0.0.1:1",)
    cli("trust")
    assert scheduled_run._addresses(schedule, Environment({})) == ("json://127.0.0.1:3",)


def test_the_installed_line_runs_the_job_with_next_to_no_environment(
    cli, job, table, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("AUTOAGENT_MODEL", "test-model")
    server.script(done("Hello."))
    who = """50% of "O'Neil" $(id)"""
    # Python is slow to start, so this one only says what it was given, and the rest is done here.
    (python := table.with_name("my python")).write_text(
        '#!/bin/sh\nprintf "%s\\n" "$OPENAI_BASE_URL" "$AUTOAGENT_HOME" "$@"\n'
    )
    python.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(python))
        log = cli("schedule", "weekly", "@hourly", "--set", f"who={who}", "--json").result["log"]
    subprocess.run(table.read_text().split(" ", 5)[5], shell=True, cwd="/", env={}, check=True)
    url, home, *_, module, folder = Path(log).read_text().splitlines()
    assert (url, home, module) == (server.url, os.environ["AUTOAGENT_HOME"], scheduled_run.__name__)

    def run(words, **_):
        ran = cli(*words[words.index("autoagent") + 1 :])
        return SimpleNamespace(returncode=ran.code, stderr=ran.err.encode())

    monkeypatch.setattr(scheduled_run, "subprocess", SimpleNamespace(run=run, PIPE=None))
    os.chdir("/")
    assert scheduled_run.fire(Path(folder)) == 0
    assert f"Greet {who}." in server.requests[0].text
    about = cli("jobs", "--json").result
    assert (about["last"]["status"], about["schedule"]["missed"]) == ("completed", None)

    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 7200)
    table.write_text(f"# {table.read_text()}")
    said = " ".join(cli("jobs").out.split())
    assert ("Missed: it was due" in said, "is not running it" in said) == (True, True)


@pytest.mark.parametrize("fault", ["refused", "gone"])
def test_a_run_that_cannot_start_is_recorded_and_notified(cli, job, monkeypatch, fault):
    sent, project = [], Path.cwd()
    monkeypatch.setattr(Notifier, "send", lambda _, *words: sent.append(words))
    folder = Path(cli("schedule", "weekly", "@daily", "--json").result["log"]).parent
    if fault == "gone":
        project.rename(f"{project}-moved")
    else:
        monkeypatch.setattr(scheduled_run, "_run", lambda _: (2, "Note.\nError: Not trusted.\n"))
    assert scheduled_run.fire(folder) == 2
    if fault == "gone":
        os.rename(f"{project}-moved", project)
    [(title, body)] = sent
    reason = cli("jobs", "--json").result["last"]["reason"]
    assert reason.startswith("Cannot reach" if fault == "gone" else "Not trusted.")
    assert (title, body.startswith(reason)) == ("Job weekly: could not start", True)


def test_a_run_that_is_due_during_another_is_skipped_and_told_of(cli, job, monkeypatch):
    sent = []
    monkeypatch.setattr(Notifier, "send", lambda _, *words: sent.append(words))
    folder = Path(cli("schedule", "weekly", "@daily", "--json").result["log"]).parent
    with JobState(Home(folder.parents[2]), job).running(Path("workspace")):
        assert scheduled_run.fire(folder) == 1
    assert "has not ended" in sent[0][1]
    assert cli("jobs", "--json").result["last"] is None


def test_a_timer_replaces_the_cron_line_unless_systemd_refuses_it(cli, job, table, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(table.parent))
    units, systemctl = table.parent / "systemd/user", table.with_name("systemctl")
    cli("schedule", "weekly", "@daily", "--using", "cron")
    table.with_name("loginctl").symlink_to(systemctl)
    systemctl.write_text('#!/bin/sh\n[ "$2" != enable ]')
    assert cli("schedule", "weekly", "@hourly", "--using", "systemd").code == 1
    assert (table.read_text()[:9], list(units.iterdir())) == ("0 0 * * *", [])
    systemctl.write_text("#!/bin/sh\n")
    assert "enable-linger" in cli("schedule", "weekly", "@hourly", "--using", "systemd").out
    assert (table.read_text(), len(list(units.iterdir()))) == ("", 2)
    cli("schedule", "weekly", "--remove")
    assert not list(units.iterdir())


@pytest.mark.parametrize("room", [0, 100, 160, 1000, 4000])
@pytest.mark.parametrize("doubts", [0, 30])
def test_a_notification_keeps_the_outcome_and_the_answers_end(room, doubts):
    head = "Completed." + "\nDoubt: 数 is not traced." * doubts
    text = fitted(head, "First. " + "数字 " * 5000 + "Total: 42.", room)
    assert (text.startswith("Completed."), text.endswith("42.")) == (True, True)
    assert len(text.encode()) <= max(room, 60)
    assert fitted("Completed.", "Total: 42.", room) == "Completed.\n\nTotal: 42."
