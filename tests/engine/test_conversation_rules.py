import io

import pytest

from autoagent.core.commands import Effect
from autoagent.core.errors import Halt
from autoagent.core.model import Reply
from autoagent.engine.command_kinds import kind_of
from autoagent.engine.parse_reply import read_answer
from autoagent.engine.policy import Approval
from autoagent.ui.approval import Prompt
from autoagent.ui.screen import Screen


@pytest.mark.parametrize(
    ("approved", "alike", "others"),
    [
        ("git commit -m 'a; b'", 'git commit -am "Fix it"', ["git push", "git -c a=b commit"]),
        ("npm run build", "npm run build -- --watch", ["npm run deploy", "npm run build:all"]),
        ("python -m pytest", "python -m pytest -k 'a or b'", ["python -m pip", "python -c 1"]),
        ("timeout 5 pytest", "timeout 5 pytest", ["timeout 5 rm a", "timeout 5 pytest -x"]),
        ("./mine a", " ./mine a\n", ["./mine b"]),
        ("cd a && A=1 pytest x", "cd a && A=1 pytest -q y", ["A=1 pytest", "cd a && A=2 pytest"]),
        ("pytest", "pytest -xq --tb=short a", ["pytest --basetemp=src", "pytest -pa", "pytest @a"]),
        ("pytest", "pytest -q 2>&1 | tail -5", ["pytest | tail a", "pytest 2>&1 | sh"]),
        ("pylint a", "pylint b", ["pylint --init-h=a"]),
        ("git log", "git log -3 --oneline", ["git log --output=README.md"]),
        ("git commit -m a", "git commit -qm b", ["git commit -nm a", "git commit --amend"]),
        ("git push", "git push", ["git push --exe=sh .", "git push origin +main"]),
        ("rm a.pyc", "rm a.pyc", ["rm -rf src", "rm b"]),
        ("npm install", "npm install", ["npm install a"]),
        ("python manage.py test", "python manage.py test a", ["python manage.py flush"]),
        ("go test", "go test ./...", ["go test -exec=sh", "go test '-exec' sh"]),
    ],
)
def test_always_covers_one_kind_of_command(approved, alike, others):
    assert kind_of(alike) == kind_of(approved)
    assert kind_of(approved) not in map(kind_of, others)


def test_nothing_that_the_shell_acts_on_widens_a_kind():
    after = [
        "; rm a",
        " && rm a",
        " | sh",
        " & rm a",
        "\nrm a",
        " $(rm a)",
        ' "$(rm a)"',
        " `rm a`",
    ]
    after += [" >a", " <(rm a)", " $A", ' "$A"', " *", " ~", " {a,b}", " 'a", " \\; a", "x", " #'"]
    before = ["A=1 ", "env ", "sudo ", "xargs ", "bash -c ", "./", "(", "cd a && "]
    lines = [f"pytest{text}" for text in after] + [f"{text}pytest" for text in before]
    assert [line for line in lines if kind_of(line) == kind_of("pytest")] == []


def test_k_counts_only_where_it_is_offered_and_y_n_only_for_its_turn(monkeypatch):
    answers, screen = ["k", "y -5", "n"], Screen(io.StringIO())
    monkeypatch.setattr(screen, "ask", lambda _: answers.pop(0))
    prompt, approval = Prompt(screen), Approval("execute_python_code", {}, Effect.EXECUTE)
    assert [prompt(approval), prompt(approval)] == [True, True]
    prompt.end_turn()
    with pytest.raises(Halt):
        prompt(approval)


@pytest.mark.parametrize(
    ("text", "form", "stop", "answer"),
    [
        ("<think>Hm.</think> Yes.", "json", "end", "Yes."),
        ('Add:\n```json\n{"a": 1}\n```', "json", "end", 'Add:\n```json\n{"a": 1}\n```'),
        ("It is four.", "code", "end", "It is four."),
        ("It is", "tools", "length", None),
        (" ", "tools", "end", None),
        ('{"name": "read_file", "arguments": {}}', "tools", "end", None),
        ('Now: {"command": {"name": "read_file"', "json", "end", None),
        ("Thought: I should look.", "react", "end", None),
        ("Let me look.\nAction: read_file", "react", "end", None),
        ("Count.\n```python\nprint(1)\n```", "code", "end", None),
    ],
)
def test_a_cut_reply_or_a_broken_command_is_no_answer(text, form, stop, answer):
    read = read_answer(Reply(text, stop=stop), form)
    assert (read and read["decision"].args["reason"]) == answer
