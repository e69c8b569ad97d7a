import sys
from pathlib import Path

import pexpect
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from autoagent.config import ai_settings
from autoagent.core.errors import UsageError
from tests.scripted import done

FILE = Path("ai_settings.yaml")


def load(text, encoding="utf-8", warn=lambda _: None):
    FILE.write_bytes(text.encode(encoding))
    return ai_settings.load(FILE, warn)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_autogpts_file_is_read_in_any_usual_encoding(encoding):
    text = "ai_goals:\r\n- Find a\r\n  café\r\nai_name: Chef\r\nai_role: ''\r\napi_budget: 0.0\r\n"
    expected = {"goals": ["Find a café"], "name": "Chef", "role": None, "max_cost": None}
    assert load(text, encoding) == expected


@pytest.mark.parametrize(
    "goal",
    [
        *["Research: shoes", "Step 1: do this: then that", "Report:", "no", "1.10", "010", "12:30"],
        *["Be #1 in C#", "#tag it", "@bob must know", "[draft] a plan", "{a: b}", "*Bold* plan"],
        *[
            '"Dune" needs a review',
            "'Tis late",
            "50% off",
            "`ls` it",
            "> 5 results",
            "写报告: 中文",
        ],
    ],
)
@pytest.mark.parametrize("dash", ["- ", "\t-\t", "\xa0\xa0-"])
def test_a_goal_is_the_text_that_was_typed(goal, dash):
    assert load(f"ai_goals:\n{dash}{goal}\n{dash}Stop\n")["goals"] == [goal, "Stop"]


@pytest.mark.parametrize(
    ("text", "goals"),
    [
        ("ai_goals: Compare: a and b", ["Compare: a and b"]),
        ("AI_Goals:Go", ["Go"]),
        ("ai_goals: [One, 'Two, too', Three: 3]", ["One", "Two, too", "Three: 3"]),
        ('{"ai_goals": ["One"]}', ["One"]),
        ("ai_goals: |\n  One # kept\n  - Two\n", ["One # kept\n- Two"]),
        ("ai_goals: # mine\n- 'One' # first\n# - Off\n-\n- Two\n  # Off\n", ["One", "Two"]),
        ("ai_goals:\n- Cover:\n  - a\n  - b\n- Stop", ["Cover:\n- a\n- b", "Stop"]),
        ("ai_goals:\n  One #1\n  and more\nai_name: A", ["One #1 and more"]),
    ],
)
def test_goals_may_take_other_shapes(text, goals):
    assert load(text)["goals"] == goals


def test_what_is_left_out_is_said():
    warnings = []
    options = load("ai_goals:\n- Be # 1\nbest_practices:\n- Think", warn=warnings.append)
    assert options == {"goals": ["Be"]}
    assert [warning.split(":")[0][-6:] for warning in warnings] == ["line 2", "line 3"]


@pytest.mark.parametrize(
    ("text", "cost"),
    [("$2.50", 2.5), ("'3' # USD", 3), ("1e-05", 1e-5), ("", None), ("null", None)],
)
def test_the_budget_is_in_dollars(text, cost):
    assert load(f"api_budget: {text}")["max_cost"] == cost


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ai_name: A\napi_budget: 1,500", "line 2: api_budget"),
        ("api_budget: -1", "line 1: api_budget"),
        ("\napi_budjet: 1", 'line 2: .*Did you mean "api_budget"'),
        ("ai_goals: A\nai_goals: B", "line 2: ai_goals is set twice"),
        ("ai_goals:\n- A\n - B", "line 3: it is indented"),
        ("ai_name: A\n ai_role: B", "line 2: it is indented"),
        ("ai_goals:\n  - A\n- B", "line 3: this is not YAML"),
        ("ai_goals:\n- A\nforgot the dash\n- B", "line 3: this is not YAML"),
        ("", "line 1: expected"),
        ("Write a poem", "line 1: expected"),
        pytest.param("[" * 1_000, "line 1", id="deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, said):
    with pytest.raises(UsageError, match=f"ai_settings.yaml, {said}"):
        load(text)


_words = st.sampled_from(["- ", ": ", " #", "\n", "'", '"', "null", "é", "ai_name:", "word " * 9])
_prose = st.lists(_words | st.text("a -:#|>&*[\\\t"), max_size=8).map("".join).map(str.strip)


@pytest.mark.parametrize("allow_unicode", [True, False])
@given(role=_prose, goals=st.lists(_prose.filter(bool), max_size=3))
def test_whatever_yaml_wrote_is_read_as_yaml_would(allow_unicode, role, goals):
    text = yaml.dump({"ai_role": role, "ai_goals": goals}, allow_unicode=allow_unicode)
    assert load(text) == {"role": role or None, "goals": goals}


def test_the_file_sets_the_run_and_flags_beat_it(play):
    FILE.write_text("ai_name: Chef\nai_role: a cook\nai_goals:\n- Cook: soup\napi_budget: 2\n")
    run = play(done(), goal=None, flags=["-C", FILE, "--name", "Baker"])
    settings = run.events("run_started")[0]["settings"]
    chosen = [settings[name] for name in ("name", "role", "goals", "max_cost")]
    assert chosen == ["Baker", "a cook", ["Cook: soup"], 2]


def test_a_file_without_goals_says_so(play):
    FILE.write_text("ai_name: Chef\n")
    assert "ai_settings.yaml has no goals" in play(goal=None, flags=["-C", FILE]).err


def test_the_opening_questions_are_asked_at_a_terminal_and_saved(server, run_flags):
    server.script(done())
    arguments = ["-m", "autoagent", "run", "-c", *run_flags]
    with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=60) as terminal:
        for question, answer in [
            ("Name: ", "Chef"),
            ("Role", ""),
            ("Goal 1: ", "Cook: the #1 汤"),
            ("Goal 2: ", ""),
            ("Save these answers as ai_settings.yaml?", "y"),
        ]:
            terminal.expect_exact(question)
            terminal.sendline(answer)
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0
    assert "Cook: the #1 汤" in server.requests[0].system
    saved = {"name": "Chef", "role": None, "goals": ["Cook: the #1 汤"], "max_cost": None}
    assert ai_settings.load(FILE, pytest.fail) == saved
