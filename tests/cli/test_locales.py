"""Real processes in real locales, which are compiled for the test."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pexpect
import pytest

from tests.sandbox.sandboxes import confined
from tests.scripted import call, done

RUSSIAN, JAPANESE = "ru_RU.KOI8-R", "ja_JP.EUC-JP"
LIBRARY = """
import json, sys
from autoagent import Agent
seen = []
Agent("Go.", workspace=sys.argv[1], base_url=sys.argv[2], model="test-model",
      protect=["\\u0438\\u0442\\u043e\\u0433"], on_event=seen.append).run()
for event in seen:
    print(json.dumps(event.model_dump(mode="json")))
"""
STEPS = [
    (call("write_to_file", file="отчёт 中.txt", text="Привет\n"), "Wrote отчёт 中.txt"),
    (call("execute_shell", command_line="echo 'done — at last'"), "done — at last"),
    (call("execute_python_code", code="print(open('отчёт 中.txt').read())"), "Привет"),
    (call("execute_shell", command_line="cp 'отчёт 中.txt' ёж.txt; ls ё*; pwd"), "ёж.txt"),
    (call("search_files", pattern="ЁЖ*", text="привет"), "ёж.txt:1: Привет"),
    (call("write_to_file", file="итог", text="x"), "cannot be changed"),
    (call("read_file", file="a.zip/ёж.txt"), "Колючий"),
]

pytestmark = pytest.mark.linux


@pytest.fixture(scope="session")
def locales(tmp_path_factory):
    return tmp_path_factory.mktemp("locales")


@pytest.fixture
def in_locale(locales):
    def variables(name):
        language, _, charset = name.partition(".")
        if charset and not (locales / name).exists() and shutil.which("localedef"):
            subprocess.run(["localedef", "-i", language, "-f", charset, locales / name])
        if charset and not (locales / name / "LC_CTYPE").exists():
            pytest.skip(f"localedef cannot make {name}.")
        own = {"LOCPATH": str(locales), "LC_ALL": name, "LANG": name, "PYTHONUTF8": "0"}
        return os.environ | own

    return variables


@pytest.mark.parametrize(
    ("name", "entry", "method"),
    [
        (RUSSIAN, "terminal", "bubblewrap"),
        (RUSSIAN, "library", "landlock"),
        (JAPANESE, "terminal", "landlock"),
    ],
)
def test_names_commands_and_code_work_in_any_locale(
    in_locale, server, tmp_path, monkeypatch, name, entry, method
):
    confined(tmp_path, method)
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    (workspace := tmp_path / "dépôt").mkdir()
    (workspace / "итог").write_text("kept")
    with zipfile.ZipFile(workspace / "a.zip", "w") as archive:
        archive.writestr("ёж.txt", "Колючий")
    server.script(*(reply for reply, _ in STEPS), done())
    words = ["-c", LIBRARY, workspace, server.url]
    if entry == "terminal":
        words = ["-m", "autoagent", "run", "-c", "--json", "--goal", "Go — now.", "-w", workspace]
        words += ["--base-url", server.url, "--model", "test-model", "--protect", "итог"]
    run = subprocess.run([sys.executable, *words], env=in_locale(name), capture_output=True)
    assert run.returncode == 0, run.stderr
    events = map(json.loads, run.stdout.splitlines())
    results = [event["text"] for event in events if event["type"] == "call_finished"]
    for result, (_, expected) in zip(results[:-1], STEPS, strict=True):
        assert expected in result
    assert sorted(os.listdir(workspace)) == ["a.zip", "итог", "отчёт 中.txt", "ёж.txt"]


def test_a_terminal_and_its_arguments_are_in_the_locales_encoding(
    in_locale, server, run_flags, workspace
):
    with open("план.txt".encode("koi8-r"), "w") as file:
        file.write("plan")
    server.script(call("write_to_file", file="a", text="a"), done("Готово — всё."))
    words = [sys.executable, "-m", "autoagent", "run", *run_flags, "--goal", "Привет", "-f"]
    words = [os.fsdecode(word.encode("koi8-r")) for word in (*words, "план.txt")]
    terminal = pexpect.spawn(words[0], words[1:], env=in_locale(RUSSIAN), timeout=60)
    with terminal:
        terminal.expect(rb"y -N")
        terminal.sendline("Не надо".encode("koi8-r"))
        terminal.expect("Готово . всё".encode("koi8-r"))
    assert "Привет" in server.requests[0].text
    assert "Не надо" in server.requests[1].text
    assert os.listdir(bytes(workspace)) == ["план.txt".encode("koi8-r")]
