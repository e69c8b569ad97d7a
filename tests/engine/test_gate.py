import json

import jsonschema
import pytest

from autoagent import Agent, CommandError, command
from autoagent.commands.catalog import builtin_commands
from autoagent.core.errors import UnusableReplyError
from autoagent.models.replies import parse_reply
from autoagent.window.tokens import estimate
from tests.protocols import tools
from tests.scripted import Stream, call, done


@pytest.fixture
def run_with(server, workspace):
    def run(commands, *replies, **options):
        server.script(*replies)
        where = {"workspace": workspace, "base_url": server.url, "model": "test-model"}
        return Agent("Do the job.", commands=commands, **where, **options).run()

    return run


def test_an_unknown_command_or_argument_names_the_nearest_right_one(play):
    run = play(
        call("wrte_to_file", file="a", text="b"),
        call("write_to_file", fiel="a", text="b"),
        call("read_result", step="first"),
        done(),
    )
    assert 'Did you mean "write_to_file"?' in run.results[0]
    assert 'Did you mean "file"?' in run.results[1]
    assert "valid integer" in run.results[2]
    assert run.result["files"] == []


def test_later_autogpt_spellings_work(play, workspace):
    run = play(
        call("write_file", filename="a.txt", contents="hi"),
        call("list_folder", path="."),
        call("finish", reason="Done."),
    )
    assert (run.code, (workspace / "a.txt").read_text()) == (0, "hi")
    assert "a.txt" in run.results[1]


@pytest.mark.parametrize(
    "error", [ZeroDivisionError("boom"), SystemExit("boom"), CommandError("boom")]
)
def test_a_command_that_raises_never_ends_the_run(run_with, server, error):
    @command(effect="read")
    def fragile() -> str:
        """Break."""
        raise error

    assert run_with([fragile], call("fragile"), done()).status == "completed"
    assert "boom" in server.requests[1].last


def test_a_denied_command_is_neither_offered_nor_run(play, server, workspace):
    run = play(
        call("write_to_file", file="a", text="b"),
        done(),
        flags=["--deny", "write", "--allow", "write"],
    )
    assert "refused" in run.results[0]
    assert not (workspace / "a").exists()
    assert "write_to_file" not in json.dumps(server.requests[0])
    assert "download_file" not in json.dumps(server.requests[0])


def test_denying_every_effect_still_lets_the_run_end(play):
    assert play(done(), flags=["--deny", "read,write,execute,web,publish"]).code == 0


def test_a_misspelt_rule_is_refused(play):
    run = play(flags=["--deny", "exeute"])
    assert run.code == 2
    assert 'Did you mean "execute"?' in run.err


@pytest.mark.parametrize(
    ("allow", "runs"), [((), False), (["publish"], True), (["announce"], True)]
)
def test_model_and_code_get_the_same_decision(run_with, allow, runs):
    said = []

    @command(effect="publish")
    def announce(text: str) -> None:
        """Tell the world."""
        said.append(text)

    from_code = call("execute_python_code", code="announce('code')")
    run_with([announce], call("announce", text="model"), from_code, done(), allow=allow)
    assert said == (["model", "code"] if runs else [])


def strict(schema):
    if schema.get("type") == "object":
        assert schema["additionalProperties"] is False
        assert schema["required"] == list(schema["properties"])
    assert not {"default", "$ref", "oneOf", "allOf"} & set(schema)
    for inner in [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]:
        strict(inner)
    if "items" in schema:
        strict(schema["items"])


def paired(name, **args):
    reply = json.loads(call(name))
    reply["command"]["args"] = [{"key": key, "value": value} for key, value in args.items()]
    return json.dumps(reply)


def test_the_reply_schema_is_strict_and_what_fits_it_is_run(play, server):
    replies = [
        paired("write_to_file", file="a", text='1\n"2"\n'),
        paired("read_file", file="a", start_line=2, page=None),
        paired("list_agents"),
        paired("task_complete", reason="Half.", unmet=["The rest."]),
    ]
    run = play(*replies)
    assert (run.results[1:3], run.result["unmet"]) == (['"2"\n', "No sub-agents."], ["The rest."])
    strict(schema := server.requests[0]["response_format"]["json_schema"]["schema"])
    for reply in replies:
        jsonschema.validate(json.loads(reply), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(replies[0]) | {"thoughts": {}}, schema)


def test_no_start_of_a_list_of_pairs_is_run():
    reply = paired("delete_file", file="a", more=1)
    for end in range(reply.rindex("]")):
        with pytest.raises(UnusableReplyError):
            parse_reply(reply[:end], "stop")


def test_the_first_request_is_light_and_names_every_command(play, server):
    run = play(call("search_functions", query="clone_repository"), done())
    first = server.requests[0]
    assert len(json.dumps(first, separators=(",", ":"))) < 8_000
    assert "Clone a public" in run.results[0]
    assert "Clone a public" not in first.text
    plain = [c for c in builtin_commands() if not (c.unavailable or c.needs_allow)]
    assert [c for c in plain if f"{c.name}(" not in first.system] == [
        c for c in plain if c.for_files
    ]


def test_as_tools_the_rare_commands_are_named_and_called_through_one(play, server, workspace):
    (workspace / "a").touch()
    delete = tools(("use_command", {"name": "delete_file", "args": {"file": "a"}}))
    play(delete, tools(("task_complete", {"reason": "Gone."})), flags=["--format", "tools"])
    first = server.requests[0]
    assert len(json.dumps(first, separators=(",", ":"))) < 8_000
    assert "delete_file(file)" in first.system
    assert not (workspace / "a").exists()


def numbered(number):
    def function(amount: int) -> int:
        return amount * number

    function.__doc__ = (
        "Converts furlongs into metres." if number == 437 else f"Tallies ledger {number}."
    )
    return command(effect="read", name=f"tool_{number}")(function)


def test_with_500_commands_the_prompt_is_bounded_and_a_found_one_can_be_called(run_with, server):
    generic = json.loads(call("tool_437"))
    generic["command"]["args"] = '{"amount": 2}'
    search = call("search_functions", query="convert a furlong")
    result = run_with([numbered(n) for n in range(500)], search, json.dumps(generic), done())
    first, found, called = server.requests
    assert result.status == "completed"
    assert len(first.system) < 12_000
    assert "tool_437" not in json.dumps(first)
    assert "write_to_file" in first.system
    assert found.last.splitlines()[1].startswith("tool_437(amount: integer)")
    assert "874" in called.last
    jsonschema.validate(generic, first["response_format"]["json_schema"]["schema"])


def test_code_that_writes_what_git_obeys_is_reported(play):
    paths = [".git/commondir", ".git/modules/a/config", ".git/modules/a/hooks/pre-commit"]
    code = f"""from pathlib import Path
for path in map(Path, {[*paths, ".git/HEAD"]}):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x")"""
    run = play(call("execute_python_code", code=code), done(), flags=["--no-sandbox"])
    [notice] = [event["text"] for event in run.events("notice") if "use git" in event["text"]]
    assert sorted(notice.split(": ")[1].split(", ")) == paths


def test_a_full_result_reaches_the_model_in_a_tight_window(play, server, workspace):
    (workspace / "a").write_text("Herons wade. " + "They eat fish. " * 2000)
    play(done(), flags=["--context-tokens", 8000])
    goal = "word " * (5350 - estimate(server.requests[0].text))
    usage = {"prompt_tokens": 5400, "completion_tokens": 30}
    read = Stream(call("read_file", file="a"), usage=usage)
    run = play(
        read, done(), goal=goal, flags=["--context-tokens", 8000, "--max-reply-tokens", 1600]
    )
    assert "Herons wade." in run.results[0]
    assert run.results[0] in server.requests[-1].last
