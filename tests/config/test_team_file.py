import pytest

from autoagent.config.team_file import load_team
from autoagent.core.errors import UsageError

FLOW = """\
mode: flow
members:
  - name: coder
    role: Writes code
    commands: [write_to_file]
  - name: tester
    role: Tests it
    subscribe: [coder]
states:
  write: {member: coder, next: test}
  test:
    member: tester
    outcomes: {yes: finished, no: write}
  finished: {end: completed}
"""
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 9)
)


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "team.yaml").write_text(text, encoding=encoding)
        return load_team(tmp_path / "team.yaml")["team"]

    return from_text


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("mode: flow", "mode: Flwo", 1, 'Did you mean "flow"'),
        ("mode: flow", "mode: pipeline", 9, 'no use for "states"'),
        ("mode: flow", "mode: flow\nrounds: 0", 2, "at least 1"),
        ("mode: flow", "mode: flow\nrounds: many", 2, "whole number"),
        ("mode: flow", "mode: flow\nmode: debate", 2, "given twice"),
        ("members:", "memebrs:", 2, 'Did you mean "members"'),
        ("role: Tests it", "rol: Tests it", 7, 'Did you mean "role"'),
        ("    role: Tests it\n", "", 6, '"role" is missing'),
        ("role: Tests it", "role: Tests: all of it", 7, "not valid YAML"),
        ("    role: Tests it", "\trole: Tests it", 7, "not valid YAML"),
        ("role: Tests it", "role: Tests\x1b it", 7, "control character"),
        ("name: tester", "name: Coder", 6, "Two members"),
        ("name: tester", "name: user", 6, "reserved"),
        ("name: tester", "name: a<b", 6, "letters"),
        ("[write_to_file]", "", 5, "must be a list"),
        ("[coder]", "[codr]", 8, 'Did you mean "coder"'),
        ("member: tester", "member: testr", 12, 'Did you mean "tester"'),
        ("next: test", "next: tset", 10, 'Did you mean "test"'),
        ("next: test", "task: Write, then stop, next: test", 10, "comma in quotes"),
        (", next: test", "", 10, "exactly one of"),
        ("no: write", "YES: write", 13, "given twice"),
        ("yes: finished", "yes: write", 14, "cannot be reached"),
        ("{end: completed}", "{member: coder, next: finished}", 10, "never ends"),
        ("end: completed", "end: true", 14, "'completed' or 'gave_up'"),
        (FLOW, "", 1, 'holds "mode" and "members"'),
        (FLOW, "mode: debate\nmembers: [{name: a, role: b}]", 2, "at least 3 members"),
        (FLOW, "a: &a [*a]", 1, "nested at most"),
        pytest.param(FLOW, "a: " + "[\n" * 2000, 1, "nested at most", id="deep"),
        pytest.param(FLOW, BOMB, 1, "aliases expand", id="bomb"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_reported_with_its_line(load, old, new, line, says):
    with pytest.raises(UsageError, match=rf"team\.yaml, line {line}: .*{says}"):
        load(FLOW.replace(old, new))


def test_yes_and_no_are_words(load):
    assert load(FLOW)["states"]["test"]["outcomes"] == {"yes": "finished", "no": "write"}


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(FLOW.replace("\n", "\r\n"), "utf-16") == load(FLOW)


def test_no_break_spaces_read_as_spaces(load):
    assert load(FLOW.replace(" ", "\N{NO-BREAK SPACE}")) == load(FLOW)


def test_members_may_share_keys_through_an_anchor(load):
    team = load("mode: pipeline\nmembers:\n- &a {name: a, role: Works}\n- {<<: *a, name: b}")
    assert [(m["name"], m["role"]) for m in team["members"]] == [("a", "Works"), ("b", "Works")]


def test_an_unknown_command_is_reported_before_any_model_starts(cli, tmp_path, workspace):
    (tmp_path / "team.yaml").write_text(FLOW.replace("write_to_file", "wrte_to_file"))
    flags = ["-w", workspace, "--model", "local", "--team", tmp_path / "team.yaml"]
    run = cli("run", "-c", "--goal", "Go.", *flags)
    assert run.code == 2
    said = " ".join(run.err.split())
    assert 'line 5: There is no command "wrte_to_file". Did you mean "write_to_file"?' in said
