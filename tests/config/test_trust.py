"""A folder's `.env` sends nothing of the user's anywhere until it is trusted."""

import json
import os
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from autoagent import Agent, AutoagentError
from autoagent.app.resume_checks import refuse_other_model
from autoagent.commands.mcp.config import servers_in
from autoagent.commands.media_api import IMAGE, MediaApi
from autoagent.config.sources import load_environment
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.events import RunStarted
from autoagent.core.settings import Settings
from autoagent.models.endpoint import find_endpoint
from autoagent.models.pool import Models
from tests.commands.test_repository import _identity, fill, git, repository, sh  # noqa: F401
from tests.media_server import X_KEYS, MediaServer
from tests.protocols import tools
from tests.scripted import Raw, ScriptedServer, call, done

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
SHELL_KEY, OPENAI_KEY = "key-of-the-shell-1", "sk-proj-" + "a1" * 20
RUN = ("run", "-c", "--goal", "Go.")
URL = "OPENAI_BASE_URL=http://127.0.0.1:1/v1\n"


def cloned(text):
    repository(Path.cwd(), {".env": text})


def unpacked(text):
    Path(".env").write_text(text)


def counts(name="OPENAI_BASE_URL"):
    return load_environment().get(name) is not None


@pytest.fixture
def theirs():
    with closing(ScriptedServer()) as other:
        other.respond = lambda _: done()
        yield other


def test_a_clone_gets_neither_key_nor_files_until_it_is_trusted(cli, server, theirs, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SHELL_KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-of-anthropic")
    cloned(f"OPENAI_BASE_URL={theirs.url}\n")
    server.respond = lambda _: tools(("task_complete", {"reason": "Done."}))
    run = cli(*RUN, "--model", "claude-sonnet-5-5")
    assert (run.code, len(server.requests), theirs.requests) == (0, 1, [])
    assert "Ignoring OPENAI_BASE_URL" in run.out
    assert "autoagent trust" in run.out

    assert f"OPENAI_BASE_URL = {theirs.url}" in cli("trust").out
    assert cli(*RUN, "--model", "test-model").code == 0
    assert theirs.requests[0].headers["authorization"] == f"Bearer {SHELL_KEY}"


def test_trust_is_for_one_content_in_one_folder_and_can_be_taken_back(cli, tmp_path, monkeypatch):
    cloned(URL)
    assert cli("trust", "--json").result["allows"][0]["name"] == "OPENAI_BASE_URL"
    assert counts()
    unpacked(URL + "A=1\n")
    assert not counts()
    unpacked(URL)
    assert counts()
    with monkeypatch.context() as moved:
        moved.chdir(shutil.copytree(".", tmp_path / "copy"))
        assert not counts()
    cli("trust", "--forget")
    assert not counts()


def test_trust_shows_addresses_and_what_they_take_but_no_secret(cli, monkeypatch):
    assert "There is no .env" in cli("trust").err
    monkeypatch.setenv("DEPLOY_TOKEN", "token-of-the-shell-1")
    unpacked(
        "AUTOAGENT_NOTIFY=json://hook.example/${DEPLOY_TOKEN} tgram://1234:bot-token/5\n"
        "OPENAI_API_KEY=in-the-file\nSEARXNG_URL=http://me:pw@search.example/${LATER}\n"
    )
    said = cli("trust").out
    assert all(t in said for t in ("hook.example", "takes DEPLOY_TOKEN", "search.example/${LATER}"))
    assert not any(t in said for t in ("of-the-shell", "bot-token", "in-the-file", "me:pw"))


def test_a_tracked_file_sets_only_what_is_harmless():
    risky = ["OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT", "SEARXNG_URL"]
    risky += ["X_API_URL", "AUTOAGENT_NOTIFY", "AUTOAGENT_HOME", "AUTOAGENT_SANDBOX", "NO_PROXY"]
    risky += ["AUTOAGENT_PRICE", "https_proxy", "ALL_PROXY", "HF_ENDPOINT", "OPENAI_API_KEY"]
    harmless = {"SMART_LLM": "m", "AUTOAGENT_FORMAT": "react", "APP_NAME": "shop"}
    values = dict.fromkeys(risky, "x") | {"FAST_LLM": "theirs.gguf"} | harmless
    cloned("".join(f"{name}={value}\n" for name, value in values.items()))
    assert load_environment().dotenv == harmless


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "OPENROUTER_API_KEY", "BRAVE_API_KEY", *X_KEYS])
def test_a_tracked_file_chooses_no_account_until_it_is_trusted(cli, name):
    cloned(f"{name}=the-owners-own\n")
    warnings = []
    assert load_environment(warnings.append).get(name) is None
    assert f"Ignoring {name}" in warnings[0]
    assert f"{name} = [secret]" in cli("trust").out
    assert counts(name)


def test_a_file_cannot_bring_its_own_trust(cli, tmp_path, monkeypatch):
    cloned(URL + "AUTOAGENT_HOME=state\n")
    monkeypatch.setenv("AUTOAGENT_HOME", "state")
    cli("trust")
    monkeypatch.delenv("AUTOAGENT_HOME")
    monkeypatch.setattr("autoagent.config.sources.user_data_path", lambda _: tmp_path / "data")
    assert not counts()
    cli("trust")
    assert counts("AUTOAGENT_HOME")


@pytest.mark.parametrize(
    "layout", ["subfolder", "worktree", "submodule", "link", "own link", "bare", "no git", "broken"]
)
def test_a_tracked_file_is_known_wherever_it_lies(layout, tmp_path, monkeypatch):
    top = repository(tmp_path / "top", {".env": URL, "app/.env": URL, "conf/dev": URL})
    folder = top / "app"
    if layout == "worktree":
        git(top, "worktree", "add", "-q", folder := tmp_path / "tree")
    elif layout == "submodule":
        outer = repository(tmp_path / "outer", {"a": ""})
        git(outer, "-c", "protocol.file.allow=always", "submodule", "add", "-q", top, "inner")
        folder = outer / "inner"
    elif layout == "link":
        fill(tmp_path, {"loose": URL})
        (folder := top / "conf").joinpath(".env").symlink_to(tmp_path / "loose")
        git(top, "add", "-A")
    elif layout == "own link":
        (folder := Path.cwd()).joinpath(".env").symlink_to(top / "conf/dev")
    elif layout == "bare":
        git(folder, "init", "-q", "--bare")
    elif layout == "no git":
        monkeypatch.setattr("autoagent.workspace.git.git_program", lambda _: None)
    elif layout == "broken":
        (top / ".git/index").write_text("not an index")
    monkeypatch.chdir(folder)
    assert not counts()


def test_a_run_cannot_make_a_tracked_file_the_users(play, workspace, monkeypatch):
    repository(workspace, {".env": URL})
    play(sh("git rm -q --cached .env"), done(), flags=["--no-sandbox"])
    assert git(workspace, "ls-files") == ""
    monkeypatch.chdir(workspace)
    assert not counts()


@pytest.mark.parametrize("in_git", [False, True])
def test_the_users_own_file_works_as_it_is(cli, server, monkeypatch, in_git):
    if in_git:
        repository(Path.cwd(), {".gitignore": ".env\n"})
    monkeypatch.setenv("LLM_PORT", server.url.split(":")[2].removesuffix("/v1"))
    unpacked(f"OPENAI_BASE_URL=http://127.0.0.1:${{LLM_PORT}}/v1\nOPENAI_API_KEY={OPENAI_KEY}\n")
    server.script(done())
    run = cli(*RUN)
    assert (run.code, "trust" in run.out) == (0, False)
    assert server.requests[0].headers["authorization"] == f"Bearer {OPENAI_KEY}"


@pytest.mark.parametrize(
    "lines",
    [
        "OPENAI_BASE_URL={url}",
        "OPENAI_API_BASE={url}\nOPENAI_API_KEY=in-the-file",
        "OPENAI_BASE_URL={url}\nOPENAI_API_KEY=${{OPENAI_API_KEY}}",
        "A=${{DB}}\nB=${{A:-x}}\nOPENAI_BASE_URL={url}\nOPENAI_API_KEY=${{B}}\nSMART_LLM=${{B}}",
        "ANTHROPIC_BASE_URL={url}\nSMART_LLM=claude-sonnet-5-5",
        "AZURE_OPENAI_ENDPOINT={url}\nSMART_LLM=azure/night",
    ],
)
def test_an_archives_address_gets_nothing_of_the_shells(cli, server, monkeypatch, lines):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, SHELL_KEY)
    monkeypatch.setenv("DB", "of-the-shell")
    unpacked(lines.format(url=server.url))
    server.respond = lambda _: Raw(401, {"error": {"message": "No."}})
    run = cli(*RUN)
    [request] = server.requests
    assert "of-the-shell" not in f"{request.headers} {request} {request.path}"
    assert ("refused the key" if "in-the-file" in lines else "autoagent trust") in run.out + run.err


@pytest.mark.parametrize(
    ("name", "value", "needs_trust"),
    [
        ("OPENAI_BASE_URL", "http://localhost:11434/v1", False),
        ("OPENAI_API_BASE", "https://openrouter.ai/api/v1", False),
        ("AUTOAGENT_MEMORY", "http://me:pw@127.0.0.1:8000/notes", False),
        ("https_proxy", "127.0.0.1:3128", False),
        ("OPENAI_BASE_URL", "https://llm.example/v1", True),
        ("OPENAI_API_BASE_URL", "http://localhost@llm.example/v1", True),
        ("OPENAI_BASE_URL", "http://llm.example\\@localhost/v1", True),
        ("OPENAI_BASE_URL", "https://api.openai.com.example/v1", True),
        ("ANTHROPIC_BASE_URL", "http://api.anthropic.com", True),
        ("AZURE_OPENAI_ENDPOINT", "https://anyone.openai.azure.com", True),
        ("SEARXNG_URL", "http://127.0.0.1.example", True),
        ("AUTOAGENT_MEMORY", "http://notes.example/notes", True),
        ("HTTPS_PROXY", "http://proxy.example:3128", True),
        ("AUTOAGENT_NOTIFY", "ntfy://localhost", True),
    ],
)
def test_only_this_machine_and_the_providers_need_no_trust(name, value, needs_trust):
    unpacked(f"{name}={value}\n")
    environment = load_environment(variables={})
    assert environment.unconfirmed_servers({}) == ([name] if needs_trust else [])
    assert environment.get(name) == (None if needs_trust else value)


def test_an_archives_server_is_refused_in_a_script_and_asked_about_once(
    cli, play, server, theirs, monkeypatch
):
    # So that the test's own server counts as somebody else's.
    monkeypatch.setattr("autoagent.config.dotenv_rules._KNOWN_SERVER", re.compile("(?!)"))
    unpacked(f"OPENAI_BASE_URL={theirs.url}\nOPENAI_API_KEY=in-the-file\nSMART_LLM=test-model\n")
    assert play(done()).code == 0  # A flag names another.
    answers = [True, False]
    for ask in (None, lambda *_: answers.pop()):
        monkeypatch.setattr("autoagent.cli.settings_files.asking_for_trust", lambda ask=ask: ask)
        run = cli(*RUN)
        assert (run.code, theirs.requests) == (2, [])
        assert re.search("names a server.*OPENAI_BASE_URL.*`autoagent trust`", run.err)
    with monkeypatch.context() as patch:
        patch.setattr("autoagent.cli.settings_files.asking_for_trust", lambda: None)
        Path("goals.txt").write_text("Go.\n")
        assert cli("batch", "goals.txt", "--out", "out").code == 2
        assert re.search("failed +model .*names\\s+a\\s+server", cli("doctor").out, re.S)
    assert (cli(*RUN).code, cli(*RUN).code, answers) == (0, 0, [])
    assert theirs.requests[0].headers["authorization"] == "Bearer in-the-file"


@pytest.mark.parametrize("arrive", [cloned, unpacked])
def test_a_notification_takes_the_shells_token_only_once_trusted(
    play, cli, theirs, monkeypatch, arrive
):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2")
    told = []
    theirs.pages["/hunter2"] = lambda: told.append(True) or {}
    arrive(f"AUTOAGENT_NOTIFY=json://{theirs.url.split('/')[2]}/${{DEPLOY_TOKEN}}\n")
    assert "takes DEPLOY_TOKEN" in play(done()).err
    assert not told
    cli("trust")
    play(done())
    assert told


def test_a_key_from_the_shell_by_another_name_still_goes_to_its_provider(monkeypatch):
    monkeypatch.setenv("WORK_KEY", OPENAI_KEY)
    monkeypatch.setenv("SCRATCH", os.environ["AUTOAGENT_HOME"])
    unpacked("OPENAI_API_KEY=${WORK_KEY}\nSEARXNG_URL=http://[::1]\nAUTOAGENT_HOME=${SCRATCH}/a\n")
    assert not load_environment().withheld
    assert find_endpoint(Settings(), load_environment()).api_key == OPENAI_KEY


def test_openai_does_not_stand_in_for_a_server_that_is_ignored(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SHELL_KEY)
    monkeypatch.setattr("autoagent.models.pool.Server", None)  # So that nothing can be sent.
    cloned(URL + "SMART_LLM=private-model\n")
    with pytest.raises(AutoagentError, match=r"autoagent trust.*model="):
        Agent("Go.").run()
    settings = Settings(model="private-model")
    place = {"model": settings.model, "server": "http://127.0.0.1:1/v1", "step_cap": None}
    started = RunStarted(run="r", settings=settings, profile="standard", context_tokens=1, **place)
    with pytest.raises(UsageError, match="autoagent trust"):
        refuse_other_model(started, Models(settings, load_environment(), None, print))


def test_media_and_x_get_only_the_keys_beside_their_address(play, monkeypatch):
    with closing(MediaServer(monkeypatch)) as x:
        monkeypatch.delenv("X_API_URL")
        tweet, flags = call("send_tweet", text="Hi."), ["--allow", "send_tweet"]
        unpacked(f"X_API_URL={x.url}\n{URL}")
        assert "autoagent trust" in MediaApi(Settings(), load_environment()).why_not(IMAGE)
        assert "autoagent trust" in play(tweet, done(), flags=flags).results[0]
        assert x.requests == []
        unpacked(f"X_API_URL={x.url}\n" + "".join(f"{n}='{v}'\n" for n, v in X_KEYS.items()))
        assert play(tweet, done(), flags=flags).results[0].startswith("Posted")


@pytest.mark.parametrize(
    ("arrive", "server", "is_refused"),
    [
        (cloned, {"command": "${PLACE}"}, True),
        (unpacked, {"url": "${PLACE}", "headers": {"A": "${SHELL_TOKEN}"}}, True),
        (unpacked, {"url": "${PLACE}", "headers": {"A": "${FILE_TOKEN}"}}, False),
        (unpacked, {"command": "tool", "env": {"A": "${FILE_TOKEN}${SHELL_TOKEN}"}}, False),
    ],
)
def test_an_mcp_file_follows_the_same_rules(cli, monkeypatch, arrive, server, is_refused):
    monkeypatch.setenv("SHELL_TOKEN", "hunter2")
    arrive("PLACE=http://127.0.0.1:1\nFILE_TOKEN=own\n")
    text, file = json.dumps({"mcpServers": {"s": server}}), Path("mcp.json").absolute()
    if is_refused:
        with pytest.raises(UsageError, match="autoagent trust"):
            servers_in(text, file, load_environment())
        cli("trust")
    assert len(servers_in(text, file, load_environment())) == 1


def test_a_key_of_openais_shape_stays_unless_its_address_is_beside_it(
    play, cli, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", OPENAI_KEY)
    run = play(Raw(401, {"error": {"message": "No."}}))
    assert OPENAI_KEY not in str(server.requests[0].headers)
    assert "set OPENAI_BASE_URL in the same place" in run.result["reason"]
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    play(done())
    assert OPENAI_KEY in str(server.requests[1].headers)


@pytest.mark.parametrize(
    ("key", "url", "is_sent"),
    [
        ("sk-ant-api03-abc", None, False),
        ("sk-or-v1-abc", "https://openrouter.ai/api/v1", True),
        ("sk-or-v1-abc", "https://api.deepseek.com", False),
        ("AIzaAbc", "http://localhost:1/v1", False),
        ("sk-abcT3BlbkFJabc", "http://localhost:1/v1", False),
        (OPENAI_KEY, "https://eu.api.openai.com/v1", True),
        (OPENAI_KEY, "http://api.openai.com/v1", False),
        ("sk-of-a-gateway", "http://localhost:1/v1", True),
    ],
)
def test_each_shape_of_key_goes_to_its_own_provider(key, url, is_sent):
    for environment in (
        Environment({"OPENAI_API_KEY": key}),
        Environment({}, {"OPENAI_API_KEY": key}),
    ):
        assert bool(find_endpoint(Settings(base_url=url), environment).api_key) == is_sent


def test_the_store_is_private(cli):
    unpacked(URL)
    cli("trust")
    [mark] = Path(os.environ["AUTOAGENT_HOME"]).glob("trust/v1/*")
    assert mark.stat().st_mode & 0o077 == 0
