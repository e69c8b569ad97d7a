"""A stream with one clear reading runs once, and no part of a reply is dropped in silence."""

import json

import pytest

from autoagent.core.model import Meter, Request, Tool, TransientError
from autoagent.engine.parse_reply import read_reply
from autoagent.models.providers import ADAPTERS
from tests.scripted import call, done

A, B = '{"text": "a {}"}', '{"text": "b"}'


def step(api, events, form="tools"):
    request = Request("", [], tools=[Tool("say", "", {})] * (form == "tools"))
    lines = [f"data: {json.dumps(event)}\n\n".encode() for event in events]
    return read_reply(ADAPTERS[api].reader(request, "", Meter()).read(lines, lambda: None), form, 1)


def piece(arguments, name=None, id=None, index=0):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


def chat(*deltas):
    ending = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
    return [*({"choices": [{"delta": delta}]} for delta in deltas), ending]


HEAD = piece("", "say", "c1")
STREAMS = {
    "in pieces, then whole": ([HEAD, piece(A[:5]), piece(A[5:]), piece(A)], ["a {}"]),
    "a part, then whole": ([HEAD, piece(A[:3]), piece(A[3:7]), piece(A)], ["a {}"]),
    "all so far each time": ([HEAD, piece(A[:3]), piece(A[:7]), piece(A)], ["a {}"]),
    "braces first": ([piece("{}", "say", "c1"), piece(A[:5]), piece(A[5:])], ["a {}"]),
    "braces as a piece of the text": ([HEAD, piece(A[:-4]), piece("{}"), piece('"}')], ["a {}"]),
    "the name in pieces": ([piece("", "s", "c1"), piece(A[:5], "ay"), piece(A[5:])], ["a {}"]),
    "the name in each": ([HEAD, piece(A[:5], "say"), piece(A[5:], "say")], ["a {}"]),
    "the name and no id": ([piece(A[:5], "say"), piece(A[5:], "say"), piece(A, "say")], ["a {}"]),
    "a new id in each": ([HEAD, piece(A[:5], "say", "c2"), piece(A[5:], "say", "c3")], ["a {}"]),
    "again under another index": ([piece(A, "say", "c1"), piece(A, "say", "c1", 1)], ["a {}"]),
    "two with no ids": ([piece(A, "say"), piece(B, "say")], ["a {}", "b"]),
    "two alike with no ids": ([piece(B, "say"), piece(B, "say")], ["b", "b"]),
    "two alike with ids": ([piece(B, "say", "c1"), piece(B, "say", "c2")], ["b", "b"]),
    "two readings of one call": ([HEAD, piece(A), piece(B)], [None]),
    "cut short": ([HEAD, piece(A), piece(B[:5])], [None]),
}


@pytest.mark.parametrize(("pieces", "texts"), STREAMS.values(), ids=STREAMS)
def test_each_call_of_a_stream_is_read_once_or_refused(pieces, texts):
    calls = step("chat", chat(*({"tool_calls": [each]} for each in pieces)))["calls"]
    assert [None if each.problem else each.args["text"] for each in calls] == texts


def test_a_call_in_the_older_field_is_read():
    [read] = step("chat", chat({"function_call": {"name": "say", "arguments": B}}))["calls"]
    assert (read.name, read.args) == ("say", {"text": "b"})


@pytest.mark.parametrize("form", ["tools", "json"])
def test_a_command_that_is_written_beside_another_call_runs_neither(form):
    events = chat({"content": call("edit_file", file="a")}, {"tool_calls": [piece(B, "say", "c")]})
    assert "more than one command" in step("chat", events, form)["problem"]


def responses(*texts):
    items = [{"type": "message", "content": [{"type": "output_text", "text": t}]} for t in texts]
    ends = [{"type": "response.output_item.done", "item": item} for item in items]
    return [*ends, {"type": "response.completed", "response": {}}]


def test_each_message_of_a_reply_is_read():
    edit = call("edit_file", file="a")
    assert "more than one command" in step("responses", responses(edit, done()), "json")["problem"]
    for texts in ((edit, edit), ("I will edit it.", edit), (edit, "That is all.")):
        assert step("responses", responses(*texts), "json")["decision"].name == "edit_file"


def test_an_item_that_was_begun_and_never_ended_spoils_the_reply():
    begun = [
        {"type": "response.output_item.added", "output_index": index, "item": {"type": kind}}
        for index, kind in enumerate(("function_call", "message"))
    ]
    with pytest.raises(TransientError, match="garbled"):
        step("responses", [*begun, *responses(done())], "json")
