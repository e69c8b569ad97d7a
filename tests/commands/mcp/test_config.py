import keyword
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoagent.commands.mcp.config import servers_in
from autoagent.commands.mcp.names import command_names, group_names
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError


def read(text, environment=None):
    return servers_in(text, Path("mcp.json").absolute(), environment or Environment({}))


def test_an_editors_copy_of_the_file_is_read():
    text = """{"servers": { // ours
      "a": {"type": "http", "url": "http://h/a,]//b?k=${env:K}&j=${J:-two}",}, /* off: */
      "b": {"command": "x", "disabled": true},
    }}"""
    [server] = read(text, Environment({"K": "one"}))
    assert server.url == "http://h/a,]//b?k=one&j=two"


def test_secrets_in_arguments_and_addresses_are_learnt():
    environment = Environment({})
    text = """{"mcpServers": {"a": {"url": "https://h/mcp?api_key=query-123456"},
      "b": {"command": "x",
        "args": ["--token", "flag-123456", "pg://u:pass-123456@h", "a-123456"]}}}"""
    read(text, environment)
    assert set(environment.secrets) == {"query-123456", "flag-123456", "pass-123456"}


@pytest.mark.parametrize(
    ("servers", "said"),
    [
        ("\n\n{oops}", "line 3: not JSON"),
        ("{}", "names no MCP server"),
        ('{"a": {}, "a": {}}', '"a" twice'),
        ('{"a": 1}', "must be an object"),
        ('{"a": {}}', 'either "command" or "url"'),
        ('{"a": {"command": "x", "args": "-y z"}}', 'in "args"'),
        ('{"a": {"command": "x", "cwd": "nowhere"}}', "not a folder"),
        ('{"a": {"command": "${UNSET}"}}', "UNSET} is not set"),
        ('{"a": {"command": "${input:key}"}}', "input:key} is not set"),
        ('{"a": {"url": "localhost:80"}}', "http://"),
        ('{"a": {"url": "http://h", "type": "sse"}}', "SSE"),
        pytest.param("[" * 100_000, "not a list of servers", id="deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(servers, said):
    with pytest.raises(UsageError, match=f"mcp.json.*{said}"):
        read(f'{{"mcpServers": {servers}}}')


def test_a_tool_keeps_its_name_unless_that_is_taken():
    tools = {"a": ["search", "write_file", "sum", "get-time", "b"], "b": ["search", "read"]}
    assert sorted(command_names(tools, {"write_file"}).values()) == [
        *["a_b", "a_search", "a_sum", "a_write_file", "b_read", "b_search", "get_time"]
    ]


def test_allowing_an_effect_or_a_command_never_allows_a_server():
    groups = group_names(["web", "google", "my-db", "a,b"], {"google"})
    assert list(groups.values()) == ["mcp_web", "mcp_google", "my-db", "mcp_a_b"]


_words = st.text("ab_-1 天", max_size=3) | st.sampled_from(["if", "print", "web", "a_b"])


@given(st.dictionaries(_words, st.lists(_words, unique=True, max_size=5), max_size=3))
def test_every_tool_gets_a_python_name_of_its_own(tools):
    names = list(command_names(tools, {"a_b"}).values())
    assert len(set(names)) == sum(map(len, tools.values()))
    assert all(name.isidentifier() and not keyword.iskeyword(name) for name in names)
    assert not {"a_b", "print", "web"} & set(names)
