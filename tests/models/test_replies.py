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


@pytest.mark.parametrize("case", map(json.loads, LINES), ids=lambda case: case["id"])
def test_each_listed_reply_is_read_as_its_case_says(case):
    assert through_the_gate(case["reply"], case["finish_reason"]) == case["expect"]
