import json
from pathlib import Path

import pytest

from autoagent.core.commands import command
from autoagent.core.errors import CommandError, UnusableReplyError
from autoagent.models.replies import parse_reply

LINES = Path(__file__).with_name("replies.jsonl").read_text(encoding="utf-8").splitlines()


@command(effect="write", aliases=("save_to_file",))
def write_to_file(file: str, text: str) -> None:
    """Write a file."""


def through_the_gate(reply, finish_reason):
    try:
        decision = parse_reply(reply, finish_reason)
        assert decision.name in (write_to_file.name, *write_to_file.aliases)
        return {"name": write_to_file.name, "args": write_to_file.bind(decision.args)}
    except (UnusableReplyError, CommandError):
        return "retry"


@pytest.mark.parametrize("case", [json.loads(line) for line in LINES], ids=lambda case: case["id"])
def test_each_listed_reply_is_read_as_its_case_says(case):
    assert through_the_gate(case["reply"], case["finish_reason"]) == case["expect"]


def call(args):
    return '{"command": {"name": "go", "args": ' + args + "}}"


def text_of(source):
    return call('{"a": ' + source + "}")


GO, OTHER = text_of("1"), text_of("2")
REACT = 'Action: go\nAction Input: {"a": 1}'
TAGS = "<function=go><parameter=a>{}</parameter></function>"


@pytest.mark.parametrize(
    "reply",
    [
        f"\ufeff  {GO}",
        f"[{GO}]",
        f'Given {{x}}, {{"port": ...}} and {{"name": "Ann", "age": 3}}:\n{GO}',
        f"{GO}}}",
        f"```json\n{GO[:-2]}\n```",
        f"```json\n{GO[:-1]}\n```\nThat should do it.",
        f"{GO}\nObservation: done\n{OTHER}",
        f"Action: write the file\n{GO}",
        f"Action: go\n{GO}",
        f"Plan:\n- Action: search\n- Observation: read it\n{GO}",
        f"<think>{OTHER}</think>{GO}",
        f'<thinking>{{"command": {{"name": "</thinking>{GO}',
        f"[THINK]{OTHER}[/THINK]{GO}",
        f"Action: stop\nAction Input: {{}}\nObservation: no\n</think>\n{REACT}",
        f'Perhaps {{"command": {{"name": ...}}}} will do.\n</think>\n{GO}',
        f"<think>Final Answer: no</think>{REACT}",
        f"<|channel|>analysis<|message|>{OTHER}<|end|><|channel|>final<|message|>{GO}",
        '<|channel|>commentary to=functions.go <|constrain|>json<|message|>{"a": 1}',
        '{command: {name: "go", args: {a: 1}}}',
        '{\n// next\n"command": {"name": "go", /* why */ "args": {"a": 1} # done\n}}',
        '{"command": {"name": "go"\n"args": {"a": 1}}}',
        '{"Command": {"Name": "go", "Arguments": {"a": 1}}}',
        '{"command": {"name": "go"}, "args": {"a": 1}}',
        '{"command": {"name": "go", "a": 1}}',
        '{"command": {"name": "go", "args": {"a": 1, "a": 1}}}',
        '{"command": {"name": "go", "args": {"a": 1}, "thoughts": {"text": "Hm."}}}',
        '{"thoughts": {"text": "Hm.", "command": {"name": "go", "args": {"a": 1}}}',
        GO[:-1] + ', "thoughts": {"text": "Because the',
        '{"function": {"name": "go", "arguments": "{\\"a\\": 1}"}}',
        '{"tool_calls": [{"id": "c", "type": "function", '
        '"function": {"name": "go", "arguments": {"a": 1}}}], "content": null}',
        '{"action": "go", "action_input": {"a": 1}}',
        '{"name": "go", "parameters": {"a": 1}}',
        '<function=go>{"a": 1}</function>',
        '**Thought:** Hm.\n**Action**: `go`\n**Action Input:**\n```json\n{"a": 1}\n```',
        f"```\nThought: Hm.\n{REACT}\n```",
        f"Thought: The page has a <think> tag, and {{'k': v}}.\n{REACT}",
        '### Action 2: go Action Input: {"a": 1}',
        'Action: go({"a": 1})',
        'action: go\r\naction input: "{\\"a\\": 1}"\r\n',
        '思考: 好\n行动: go\n行动输入：{"a": 1}\n尝试结论：成功\n最终答案：完成',
    ],
)
def test_a_command_is_found_however_it_is_wrapped(reply):
    decision = parse_reply(reply, "stop")
    assert (decision.name, decision.args) == ("go", {"a": 1})


@pytest.mark.parametrize(
    "reply",
    [
        call("null"),
        call('""'),
        call('"{}"'),
        '{"command": {"name": "go"}}',
        '{"command": "go"}',
        "<function=go>\n</function>",
        "Action: go",
        "Action: go()\nObservation: fine",
        "Action: go\nAction Input: None",
    ],
)
def test_a_command_needs_no_arguments(reply):
    decision = parse_reply(reply, "stop")
    assert (decision.name, decision.args) == ("go", {})


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        (text_of(r'"C:\new\table"'), "C:\new\table"),  # Valid, and so not ours to change.
        (text_of(r'"C:\users\bob\notes.txt"'), r"C:\users\bob\notes.txt"),
        (text_of(r'"\bword\b \d+"'), r"\bword\b \d+"),
        (text_of(r'"\frac{\pi}{2}"'), r"\frac{\pi}{2}"),
        (text_of(r'"it\'s \ud83d\ude00"'), "it's 😀"),
        (text_of(r"'\x1b[0m'"), "\x1b[0m"),
        (text_of("'the baker's oven'"), "the baker's oven"),
        (text_of('"print("hi", end="")"'), 'print("hi", end="")'),
        (text_of('"<a href="//x.org">x</a>"'), '<a href="//x.org">x</a>'),
        (text_of('"He said "no""'), 'He said "no"'),
        (text_of("“the “Heron” sails”"), "the “Heron” sails"),
        (text_of("[True, None, -1.5e3,]"), [True, None, -1500.0]),
        (text_of('"x\n</think>\nAction: stop"'), "x\n</think>\nAction: stop"),
        (text_of(json.dumps(OTHER)), OTHER),
        (text_of('"<br>"'), "<br>"),
        (text_of('"<input disabled>"'), "<input disabled>"),
        ('Action: go\nAction Input: {"a": "x\nObservation: y"}', "x\nObservation: y"),
        (TAGS.format("\n  two\nlines\n\n"), "  two\nlines\n"),
        (TAGS.format(OTHER), OTHER),
        (TAGS.format("a </parameter> b"), "a </parameter> b"),
        ('<invoke name="go"><parameter name="a">1</parameter></invoke>', "1"),
    ],
)
def test_an_argument_keeps_its_text(reply, value):
    assert parse_reply(reply, "stop").args == {"a": value}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("notes.txt", "notes.txt"),
        ('"notes.txt"\nObservation: empty', "notes.txt"),
        ("`ls -l`", "ls -l"),
        ("`pwd` and `id`", "`pwd` and `id`"),
        ('"two words" more', '"two words" more'),
        ("notes.txt\nThought: That will tell.", "notes.txt"),
        ("\n```python\n  x = 1\nObservation: 2\n```\nObservation: 3", "  x = 1\nObservation: 2"),
        (f"run {OTHER}", f"run {OTHER}"),
    ],
)
def test_a_plain_action_input_has_no_argument_name(written, value):
    assert parse_reply(f"Action: go\nAction Input: {written}", "stop").args == {"": value}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("Thought: Done.\nFinal Answer: Two\nlines.", "Two\nlines."),
        ("**最终答案**：四十二", "四十二"),
        ("Action: None\nAction Input: None\nFinal Answer: 4", "4"),
        ("Action: Final Answer\nAction Input: 4", "4"),
        ("```\nFinal Answer: 4\n```", "4"),
        ("Final Answer: None", "None"),
        ("Final Answer: A leak.\nAction: mend it", "A leak.\nAction: mend it"),
        ("Final Answer:\n```py\nx = 1\n```", "```py\nx = 1\n```"),
        (f"Final Answer: {GO}", GO),
        ('{"action": "Final Answer", "action_input": 0}', "0"),
    ],
)
def test_a_final_answer_completes_the_task(reply, reason):
    decision = parse_reply(reply, "stop")
    assert decision.name == "task_complete"
    assert decision.args == {"reason": reason}


@pytest.mark.parametrize(
    ("reply", "thoughts"),
    [
        (GO[:-1] + ', "thoughts": "After."}', {"text": "After."}),
        (f'{{"thoughts": {{"speak": "Apart."}}}}\n{GO}', {"speak": "Apart."}),
        (GO[:-1] + ', "thoughts": {"plan": ["a", "b"], "text": null}}', {"plan": "a\nb"}),
        (GO[:-1] + ', "thoughts": "\\ud83d"}', {"text": "?"}),
        (f"Thought: One,\ntwo.\n{REACT}\nObservation: x\nThought: y", {"text": "One,\ntwo."}),
        (f"{REACT}\nThought: After.", {"text": "After."}),
    ],
)
def test_thoughts_become_text(reply, thoughts):
    assert parse_reply(reply, "stop").thoughts.model_dump(exclude_defaults=True) == thoughts


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" \n", "empty"),
        (f"<think>{GO}", "still thinking"),
        (f"<think>{GO}</think>", "no command"),
        ('{"command": null}', "no command"),
        ("Observation: fine\nFinal Answer: done", "Do not write an Observation"),
        (f"[{GO}, {GO}]", "more than one"),
        ('{"command": [{"name": "a"}, {"name": "b"}]}', "more than one"),
        (f"{GO} {text_of('true')}", "more than one"),
        (f"{REACT}\nFinal Answer: done", "more than one"),
        ("Action: a\nAction Input: x\nAction: b\nAction Input: y", "more than one"),
        ("Action: a\nAction Input: x\nAction: b", "more than one"),
        (REACT + ', {"a": 2}', "more than one"),
        (TAGS.format(1) + TAGS.format(2), "more than one"),
        (f"Final Answer: draft\n</think>\n{REACT}", "more than one"),
        (f"{GO} or {OTHER[:-4]}", "ends before"),
        ('{"command": {"name": "go"', "ends before"),
        (call('"{\\"a\\": 1"'), "ends before"),
        ('{"command": {"name": "go", "args": {"a": "say "x"}', "unclear"),
        (call('{"a": 1, "a": true}'), "twice"),
        (GO[:-1] + ', "args": {"a": 2}}', "twice"),
        (GO[:-1] + ', "arguments": {"a": 2}}', "twice"),
        (GO[:-2] + ', "b": 2}}', "outside the arguments"),
        (text_of('"say "x", "b": "y"'), "unclear"),
        (text_of('"x", "y"'), "unclear"),
        (text_of('"Hi " + name + "!"'), "unclear"),
        (text_of('"x" "y"'), "unclear"),
        (text_of('"""x"""'), "unclear"),
        (text_of('"{"k": "v"}"'), "unclear"),
        (text_of('"end = "}}} and more"'), "unclear"),
        ('Action: go\nAction Input: {"a": "end = "} and more"}', "unclear"),
        (TAGS.format("x</parameter></function> y"), "unclear"),
        (TAGS.format("x<parameter=b>y"), "unclear"),
        (text_of(r'"D:\Maps\nNext line"'), "backslash"),
        (text_of(r'"C:\Program Files\new"'), "backslash"),
        (text_of(r'"docs\Maps\new"'), "backslash"),
        (text_of(r'"\pi \times 2"'), "backslash"),
        (text_of(r'"\\host\Share"'), "backslash"),
        (text_of(r'''"print('it\'s')"'''), "backslash"),
        (text_of("2 + 2"), "broken"),
        (text_of("[1, ...]"), "broken"),
        (text_of("NaN"), "NaN"),
        (text_of("1e999,"), "NaN"),
        (text_of('"\\ud83d"'), "surrogate"),
        (call("[1]"), "one JSON object"),
        ('Action: go\nAction Input: [{"a": 1', "one JSON object"),
        ("Action: go\nAction Input: ```python\nx = 1\n```\nThis sets x.", "one JSON object"),
        ("Action: go\nAction Input: ```python\nx = 1", "ends before"),
        (text_of('"')[:-3] + "x\n</think>\n{'name': 'stop', 'args': {}}", "ends before"),
        ('{"command": {"name": "command name", "args": {}}}', "not usable"),
        (call('{"arg name": "value"}'), "placeholder"),
        (call('{"text": "<your text here>"}'), "placeholder"),
        (call('{"code": "<full_code_string>"}'), "placeholder"),
        (call('{"file_path": "<name>"}'), "placeholder"),
        ("Action: go\nAction Input: <file>", "placeholder"),
        ("Final Answer: <answer>", "placeholder"),
        ("Action: write the file\nFinal Answer: done", "only the name"),
        ('Action: go(a="x")', "only the name"),
    ],
)
def test_a_doubtful_reply_is_refused_with_its_reason(reply, reason):
    with pytest.raises(UnusableReplyError, match=reason):
        parse_reply(reply, "stop")


def test_an_edit_may_replace_a_tag_that_looks_like_a_placeholder():
    args = {"old": "<old>", "new": "..."}
    assert parse_reply(call(json.dumps(args)), "stop").args == args


@pytest.mark.parametrize("finish_reason", ["length", "content_filter"])
@pytest.mark.parametrize("reply", ["Action: go\nAction Input: no", "Action: go", "Final Answer: 4"])
def test_plain_text_is_refused_when_the_server_cut_it(reply, finish_reason):
    with pytest.raises(UnusableReplyError, match="ends before"):
        parse_reply(reply, finish_reason)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: "x" * 4_000_001, "4,000,000 characters"),
        (lambda: text_of("[" * 70 + "]" * 70), "64 levels"),
        (lambda: '{"a":' * 200_000, "64 levels"),
        (lambda: "{'a':" * 200_000, "64 levels"),
        (lambda: '{"a": 1}' * 100_000, "500 objects"),
        (lambda: '{"a": "x' + '"' * 1_000_000, "50,000 parts"),
    ],
)
def test_a_reply_past_a_limit_is_told_the_limit(make, limit):
    with pytest.raises(UnusableReplyError, match=limit):
        parse_reply(make(), "stop")
