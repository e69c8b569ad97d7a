import os
from pathlib import Path

import pytest

from autoagent import Agent
from autoagent.cli.settings_files import for_batch
from autoagent.config.option_tables import with_lower
from autoagent.config.options import read_options, settings_for_start
from autoagent.config.settings_files import file_options
from autoagent.config.sources import load_environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import SETTINGS, Setting
from tests.scripted import call, done

FILE = Path("autoagent.toml")


@pytest.fixture
def users(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOAGENT_SETTINGS", str(tmp_path / "mine.toml"))
    return tmp_path / "mine.toml"


def settings(text=None, ask=None, **flags):
    if text is not None:
        FILE.write_bytes(text if isinstance(text, bytes) else text.encode())
    environment, given = load_environment(), read_options(flags)
    return settings_for_start(with_lower(given, file_options(given, environment, ask)), environment)


def refusal(text=None, **flags):
    with pytest.raises(UsageError) as refused:
        settings(text, **flags)
    return str(refused.value)


def agree(*_):
    return True


def test_flags_beat_the_shell_then_dotenv_then_the_folder_then_the_user(users, monkeypatch):
    users.write_text('fast_model = "user"')
    assert settings().fast_model == "user"
    assert settings('fast_model = "folder"').fast_model == "folder"
    Path(".env").write_text("FAST_LLM=dotenv")
    assert settings().fast_model == "dotenv"
    monkeypatch.setenv("FAST_LLM", "shell")
    assert settings().fast_model == "shell"
    assert settings(fast_model="flag").fast_model == "flag"


def test_denials_add_up_and_other_lists_are_replaced(users):
    users.write_text('deny = "a"\nallow = ["x"]')
    got = settings('deny = ["b"]', deny="c", allow="y")
    assert (got.deny, got.allow) == (("a", "b", "c"), ("y",))
    assert settings(no_settings=True).deny == ()


def test_what_an_option_stands_for_goes_with_it(users):
    users.write_text("overnight = true\nmax_cost = 3\nattempts = 2")
    assert (settings().max_cost, settings().max_steps) == (3, 1000)
    assert (settings(overnight=False).continuous, settings(overnight=False).max_cost) == (False, 3)
    assert settings(best_of=2).attempts is None


def test_paths_start_from_their_file(users):
    users.write_text('skills = "skills"')
    got = settings('workspace = "out"')
    assert (got.skills, got.workspace) == ((str(users.parent / "skills"),), os.path.abspath("out"))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("max_step = 3", 'Did you mean "max_steps"'),
        ("allow-host = 'a'", 'Did you mean "allow_hosts"'),
        ("max_steps = true", "valid integer"),
        ('max_cost = "5"', "valid number"),
        ("max_cost = nan", "finite"),
        ("max_steps = 0", "greater than 0"),
        ("model = 2026-01-01", "valid string"),
        ("deny = [1]", "valid string"),
        ("profile = 'big'", "'standard' or 'small'"),
        ("memory = 'http://h'", "Chroma collection"),
        ("team = 3", "path of a file"),
        ("[settings]", "no heading"),
        ("version = 2", "Upgrade"),
        ("model = gpt", "quotes"),
        ("model = “gpt”", "straight quotes"),
        ("verify = True", "true or false"),
        ("max_cost = 0,5", "0.5"),
        ('workspace = "C:\\Users"', "backslash"),
        ("model: gpt", "name = value"),
        ("name = 'again'", "twice"),
    ],
)
def test_a_mistake_gets_its_line_and_its_cure(line, said):
    key = line.split()[0]
    error = refusal(f"name = '''\n{key} = 1\n'''\n# {line}\n{line}\n")
    assert "autoagent.toml, line 5: " in error
    assert said in error


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 5000, "a." * 200_000 + "a = 1", "a = " + "9" * 9000, "\0\1\2" * 9]
)
def test_a_file_past_reason_is_refused(text):
    assert "autoagent.toml" in refusal(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_was_saved(encoding):
    text = '# Für später, größer\r\nversion = 1\r\nname = "Jürgen"\r\n'
    assert settings(text.encode(encoding)).name == "Jürgen"


@pytest.mark.parametrize(
    "line",
    [
        'memory = "http://me:Zq81xKp4@h/notes"',
        'base_url = "http://h/v1?api_key=Zq81xKp4Lm"',
        'env = ["DB_PASSWORD=Zq81xKp4"]',
        'notify = "tgram://123456:Zq81xKp4LmW7uYt/12"',
        'check = "curl -u me:Zq81xKp4Lm localhost"',
        'api_key = "Zq81xKp4"',
    ],
)
def test_no_file_holds_a_secret(line, users):
    users.write_text(line)
    assert ".env" in (error := refusal())
    assert "Zq81xKp4" not in error


HARMLESS = ['model = "m"', "max_cost = 1", "max_steps = 9", "verify = true", 'deny = "execute"']
HARMLESS += ['workspace = "out"', "no_sandbox = false", "allow = []", "copy = false"]
GUARDED = ["continuous = true", "overnight = true", 'base_url = "http://h/v1"', 'check = "make"']
GUARDED += ['model = "a.gguf"', 'workspace = "."', 'workspace = "../x"', 'workspace = "link"']
GUARDED += ['files = "a"', 'goals = "Go"', "max_steps = 51", "max_cost = 6", "verify = false"]
GUARDED += ['memory = "http://h/notes"', 'notify = "json://h"', 'env = "HOME"', "constraints = []"]


@pytest.mark.parametrize("line", HARMLESS + GUARDED)
def test_only_what_widens_rights_needs_trust(line, users):
    users.write_text("max_cost = 5\nverify = true\nconstraints = 'Be brief'")
    Path("link").symlink_to(users.parent)
    asked = []
    settings(line, ask=lambda files, why: asked.append(why) or True)
    assert len(asked) == (line in GUARDED)


def test_a_new_setting_needs_trust_unless_it_says_otherwise(monkeypatch):
    monkeypatch.setitem(SETTINGS, "temperature", Setting("--temperature T", ""))
    assert "autoagent trust" in refusal("temperature = 1")
    assert settings(temperature=0).temperature == 0  # What a flag replaces takes no effect.


def test_trust_ends_with_any_change_to_the_file_or_its_programs(cli):
    Path("p.py").write_text("")
    assert "autoagent trust" in refusal('plugins = "p.py"', ask=lambda *_: False)
    assert 'p.py"]' in cli("trust").out
    assert settings().plugins
    Path("p.py").write_text("# new")
    assert "has changed" in refusal()
    assert settings(ask=agree).plugins == settings().plugins
    settings("")
    assert "autoagent trust" in refusal('plugins = "p.py"')


def test_trust_accepts_each_job_though_another_is_broken(cli):
    from autoagent.config.acceptance import JOBS, job_files
    from autoagent.config.trust import is_trusted

    for name, text in (("bad", "goals = ["), ("good", "[settings]\nallow_network = true")):
        (JOBS / name).mkdir(parents=True)
        (JOBS / name / "job.toml").write_text(text)
    trusted = cli("trust")
    assert (trusted.code, "allow_network = true" in trusted.out) == (2, True)
    assert "bad/job.toml, line 1" in trusted.err
    assert is_trusted(job_files(JOBS / "good", load_environment()))
    (JOBS / "good" / "script.py").write_text("print(1)")
    assert not is_trusted(job_files(JOBS / "good", load_environment()))


def test_a_project_runs_resumes_and_undoes_with_no_flags(cli, server):
    FILE.write_text(
        f'base_url = "{server.url}"\nmodel = "test-model"\nworkspace = "."\ncontinuous = true\n'
        'goals = "Go."\nmax_steps = 1\ncopy = true\ndeny = "execute"\n'
    )
    assert (cli("run").code, server.requests) == (2, [])
    cli("trust")
    server.script(call("edit_file", file="autoagent.toml", old='deny = "execute"', new=""), done())
    ran = cli("run", "--no-copy", "--json")
    assert (ran.result["status"], ran.events("copied")) == ("capped", [])

    assert "could write it" in refusal(workspace="elsewhere")
    resumed = cli("resume", "--json")
    assert resumed.events("run_started")[0]["settings"]["deny"] == ["execute"]
    assert cli("undo", "-w", "workspace").code == 2
    assert cli("undo").code == 0
    assert settings().deny == ("execute",)


def test_a_file_that_a_run_removed_is_missed_and_one_that_the_user_removed_is_not(cli, server):
    FILE.write_text('deny = "execute"')
    server.script(call("delete_file", file="autoagent.toml"), done())
    result = Agent("Go.", workspace=".", base_url=server.url, model="test-model").run()
    assert f"autoagent undo {result.run}" in refusal()
    assert "is gone" in cli("trust").out
    assert settings('deny = "execute"', ask=agree).deny
    FILE.unlink()
    assert settings().deny == ()


def test_a_change_to_the_users_file_by_a_run_that_could_reach_it_is_noticed(users, play, cli):
    def loosen(_):
        users.write_text("")
        return done()

    users.write_text("max_tokens = 900000")
    play(loosen, flags=["--allow-write", users.parent])
    assert "could write it" in refusal()
    cli("trust")
    assert settings().max_tokens is None


def test_a_file_cannot_take_away_a_programs_approvals(users, server, workspace):
    users.write_text(f'overnight = true\nverify = false\nbase_url = "{server.url}"\nmodel = "m"')
    server.script(call("write_to_file", file="a", text="a"), done())
    Agent("Go.", workspace=workspace, approve=lambda asked: asked.name != "write_to_file").run()
    assert not (workspace / "a").exists()


def test_chat_keeps_the_files_allowances(users, cli, server):
    users.write_text(f'allow = "write"\nbase_url = "{server.url}"\nmodel = "m"\nworkspace = "w"')
    server.script(call("write_to_file", file="a", text="a"), done())
    cli("chat", stdin="Go.\n")
    assert (users.parent / "w" / "a").exists()


def test_a_batch_sends_its_files_settings_and_no_password(users, monkeypatch, capsys):
    users.write_text('max_cost = 2\ncheck = "make"')
    monkeypatch.setenv("AUTOAGENT_MEMORY", "http://me:pw@h/notes")
    sent = {"max_cost": 2, "memory": "http://h/notes", "no_settings": True}
    assert for_batch({}, is_remote=True) == sent
    assert "batch does not use check" in capsys.readouterr().err


def test_doctor_says_where_each_value_came_from(users):
    from autoagent.app.doctor import Doctor
    from autoagent.cli.doctor_settings import Sources

    users.write_text('model = "mine"\nformat = "json"\napi = "chat"')
    FILE.write_text('model = "ours"')
    sources = Sources({"format": "tools"})
    rows = {row.value: row.source for row in sources.rows(Doctor(sources.settings).settings())}
    assert rows['"ours"'] == f"from {FILE.absolute()}, line 1"
    assert rows['"mine"'] == f"from {users}, line 1; the folder's file beats it"
    assert (rows["tools"], rows['"json"']) == ("a flag", f"from {users}, line 2; a flag beats it")
    assert "ours" not in rows
    FILE.write_text("no_sandbox = true")
    assert [finding.status for finding in Sources({}).findings()] == ["failed", "ok"]
