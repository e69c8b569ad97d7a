import json
import random

import pytest

from autoagent.core.errors import UnusableReplyError
from autoagent.models.replies import parse_reply

PIECES = [
    *"\"'\\{}[],: \n\t“”é雨😀",
    *("word", '"}}}', '", "b": "', "\n```\n", "// ", "C:\\new", "<think>", "\n</think>\n"),
    *("\nObservation: x", "\nFinal Answer: x", "\nAction: stop\nAction Input: {}", "</tool_call>"),
    *('{"command": {"name": "stop", "args": {}}}', "{'name': 'stop', 'args': {}}"),
]
# In each, @ stands for the arguments.
JSON_FORMS = [
    '{"thoughts": {"text": "Go."}, "command": {"name": "go", "args": @}}',
    '```json\n{"command": {"name": "go", "args": @}, "thoughts": "Go."}\n```',
    '{"command": {"args": @, "name": "go"}}',
    '{"command": {"name": "go"}, "args": @}',
    '{"command": "go", "args": @,}',
    '{"tool_calls": [{"function": {"name": "go", "arguments": @}}]}',
    '<think>Go.</think><tool_call>{"name": "go", "arguments": @}</tool_call>',
    "<function=go>@</function>",
    "Thought: Go.\nAction: go\nAction Input: @",
    "思考：走。\n行动：go\n行动输入：\n```json\n@\n```\n尝试结论：好",
]


def some_text(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(5)))


def some_value(rng, depth=0):
    match rng.randrange(7 if depth < 2 else 5):
        case 0:
            return rng.choice([None, True, 120, -1.5e-7])
        case 5:
            return [some_value(rng, depth + 1) for _ in range(rng.randrange(3))]
        case 6:
            return {key: some_value(rng, depth + 1) for key in rng.sample(["name", "args"], 2)}
    return some_text(rng)


def valid_replies(seed):
    """Yields what precedes the arguments, their text, what follows, and their value."""
    rng = random.Random(seed)
    for form in JSON_FORMS:
        args = {"a": some_text(rng), "b": some_value(rng)}
        spellings = [json.dumps(args), json.dumps(args, ensure_ascii=False, indent=1), repr(args)]
        if '": @' in form or form.endswith(": @"):
            spellings.append(json.dumps(json.dumps(args)))
        before, after = form.split("@")
        yield before, rng.choice(spellings), after, args
    args = {"a": some_text(rng), "b": some_text(rng)}
    tags = "".join(f"<parameter={key}>\n{text}\n</parameter>\n" for key, text in args.items())
    yield "<tool_call>\n<function=go>\n", tags + "</function>", "\n</tool_call>", args


@pytest.mark.parametrize("seed", range(10))
def test_valid_arguments_come_back_unchanged(seed):
    for round_ in range(20):
        for before, written, after, args in valid_replies(f"{seed}.{round_}"):
            decision = parse_reply(before + written + after, "stop")
            assert (decision.name, decision.args) == ("go", args)


@pytest.mark.parametrize("seed", range(10))
def test_no_reply_that_ends_inside_its_arguments_is_returned(seed):
    for before, written, _, _ in valid_replies(seed):
        for end in range(1, len(written)):
            for finish_reason in ("stop", "length", None):
                with pytest.raises(UnusableReplyError):
                    parse_reply(before + written[:end], finish_reason)


@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_reply_is_refused_or_can_be_stored(seed):
    rng = random.Random(seed)
    for before, written, after, _ in valid_replies(seed):
        reply = before + written + after
        for _ in range(30):
            at = rng.randrange(len(reply))
            damage = rng.choice([*PIECES, "", "\ud83d", "\\ud83d", "NaN"])
            try:
                result = parse_reply(reply[:at] + damage + reply[at + rng.randrange(4) :], "stop")
                stored = result.model_dump()
            except UnusableReplyError as error:
                stored = str(error)
            text = json.dumps(stored, ensure_ascii=False, allow_nan=False)
            assert json.loads(text.encode()) == stored
