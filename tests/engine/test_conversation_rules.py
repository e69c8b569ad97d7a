import pytest

from autoagent.core.model import Reply
from autoagent.engine.command_kinds import kind_of
from autoagent.engine.parse_reply import read_answer


@pytest.mark.parametrize(
    ("approved", "alike", "others"),
    [
        ("git commit -m 'a; b'", 'git commit -am "Fix it"', ["git push", "git -c a=b commit"]),
        ("npm run build", "npm run build -- --watch", ["npm run deploy", "npm run build:all"]),
        ("python -m pytest", "python -m pytest -k 'a or b'", ["python -m pip", "python -c 1"]),
        ("timeout 5 pytest", "timeout 5 pytest", ["timeout 5 rm a", "timeout 5 pytest -x"]),
        ("./mine a", " ./mine a\n", ["./mine b"]),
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
