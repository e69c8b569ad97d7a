"""Credentials in ordinary files and in what programs print."""

import json
import shutil
import subprocess

import pytest

from autoagent.sandbox import limits
from tests.core.test_credentials import block, generated, key_lines
from tests.safety.chores import cell
from tests.safety.test_secrets import everything_in
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import call, done

TOKEN, KEY = "ghp_" + generated(36), key_lines()
PASSWORDS = [generated(20, seed) for seed in range(5)]
SETTINGS = f'DEBUG = True\nGITHUB = "{TOKEN}"\n'
FILES = {
    ".envrc": f"export DB_PASSWORD={PASSWORDS[0]}\n",
    "prod.env": f"PORT=80\nSESSION_SECRET={PASSWORDS[1]}\n",
    ".npmrc": f"//npm.test/:_authToken={PASSWORDS[2]}\n",
    ".netrc": f"machine git.test\nlogin me\npassword {PASSWORDS[3]}\n",
    "settings.py": SETTINGS,
    "deploy": block("RSA PRIVATE KEY", KEY),
}
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def sh(line):
    return call("execute_shell", command_line=line)


def leaked(*texts):
    return [v for v in (TOKEN, *KEY, *PASSWORDS) if any(v[-14:] in text for text in texts)]


def shown(request):
    return "[secret:" + request.text.rpartition('GITHUB = "[secret:')[2].partition('"')[0]


@pytest.fixture(autouse=True)
def _files(workspace):
    for name, text in FILES.items():
        (workspace / name).write_text(text)


@needs_git
@pytest.mark.parametrize("method", METHODS)
def test_no_credential_is_sent_stored_or_shown(
    play, cli, server, workspace, home, tmp_path, monkeypatch, method
):
    confined(tmp_path, method).close()
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    remote = f"git init -q && git remote add origin https://me:{PASSWORDS[4]}@git.test/a.git"
    subprocess.run(remote, shell=True, cwd=workspace, check=True)
    run = play(
        sh("git remote -v; . ./prod.env; echo $SESSION_SECRET; sed -n 3,4p deploy"),
        call("read_file", file="deploy", start_line=-2, end_line=-2),
        call("search_files", text=KEY[-1][:5]),
        call("edit_file", file="settings.py", old="GITHUB", new="HUB"),
        *(call("read_file", file=name) for name in FILES),
        cell("print(read_file('.npmrc')); remember(read_file('settings.py'))"),
        sh("cp deploy copy; echo PORT=1 >>prod.env"),
        done(),
    )
    assert run.code == 0
    assert "https://me:[secret:" in run.results[0]
    assert cli("report", "-w", workspace, "-o", tmp_path / "report.html").code == 0
    for snapshot in home.rglob("blobs/*"):  # Undo needs the files' real content.
        snapshot.unlink()
    page, told = (tmp_path / "report.html").read_text(), cli("show", "-w", workspace).out
    assert "SESSION_SECRET=[secret:" in page
    assert (
        leaked(run.out, run.err, json.dumps(server.requests), everything_in(home), page, told) == []
    )


def test_a_cut_through_a_key_shows_neither_half(play, workspace, home, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_OUTPUT_BYTES", 2 * (41 * 5 + 20))
    (workspace / "many").write_text(f"{TOKEN}\n" * 100)
    run = play(sh("cat many"), done())
    assert "left out" in run.results[0]
    assert [part for part in (TOKEN[:12], TOKEN[-12:]) if part in run.out] == []


def test_a_rewrite_after_a_resume_keeps_the_value_and_no_other_file_gets_the_placeholder(
    play, again, server, workspace
):
    play(call("read_file", file="settings.py"), flags=["-l", "1"])
    server.script(
        lambda r: call("write_to_file", file="settings.py", text=f'GITHUB = "{shown(r)}"\n'),
        lambda r: call("write_to_file", file="other.py", text=shown(r)),
        lambda r: sh(f"echo '{shown(r)}' >other.py"),
        done(),
    )
    run = again("resume", "-l", "5")
    assert (workspace / "settings.py").read_text() == f'GITHUB = "{TOKEN}"\n'
    assert ["only stands for" in text for text in run.results[:3]] == [False, True, True]
    assert not (workspace / "other.py").exists()


def test_a_placeholder_that_code_writes_by_itself_is_pointed_out(play, server):
    copy = cell("open('settings.py', 'w').write(read_result(1))")
    run = play(call("read_file", file="settings.py"), copy, done())
    assert "settings.py now holds [secret:github_" in server.requests[-1].last
    assert "settings.py now holds" in run.events("notice")[-1]["text"]


def test_the_placeholder_of_a_variable_that_is_no_longer_set_is_not_written(
    play, again, server, workspace, monkeypatch
):
    monkeypatch.setenv("HUB_TOKEN", TOKEN)
    play(call("read_file", file="settings.py"), flags=["-l", "1"])
    monkeypatch.delenv("HUB_TOKEN")
    server.script(
        call("write_to_file", file="settings.py", text='GITHUB = "[secret:HUB_TOKEN]"'),
        call("write_to_file", file="guide.md", text="It is shown as [secret:NAME]."),
        done(),
    )
    again("resume", "-l", "5")
    assert (workspace / "settings.py").read_text() == SETTINGS
    assert (workspace / "guide.md").exists()


@needs_git
def test_a_piped_diff_beside_a_key_applies(play, cli, workspace):
    play(call("edit_file", file="settings.py", old="True", new="False"), done())
    assert (workspace / "settings.py").read_text() == SETTINGS.replace("True", "False")
    patch = cli("diff", "-w", workspace).out.encode()
    subprocess.run(["git", "apply", "-R"], cwd=workspace, input=patch, check=True)
    assert (workspace / "settings.py").read_text() == SETTINGS


def test_keys_that_the_model_made_up_or_the_user_gave_it_stay_usable(play, again, server):
    fake, address = "ghp_" + generated(36, 9), f"postgres://me:{generated(12)}@db/shop"
    text = f'FAKE = "{fake}"\nURL = "{address}"\n'
    play(call("write_to_file", file="test_a.py", text=text), flags=["-l", "1"], goal=address)
    assert address in server.requests[0].text
    server.script(call("read_file", file="test_a.py"), sh(f"grep -c {fake} test_a.py"), done())
    assert again("resume", "-l", "5").results[:2] == [text, "1"]
    assert "[secret:" not in server.requests[-1].text
