"""Any history, in any budget, makes a request that fits, holds the goals and is valid."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoagent.core.commands import Image
from autoagent.core.events import Briefed, CallFinished, Replied, Told
from autoagent.core.model import Meter, Request, Tool, UserTurn
from autoagent.engine.parse_reply import read_reply
from autoagent.models.providers import ADAPTERS
from autoagent.models.providers.wire import Target
from autoagent.window.compaction import Lasting, compact
from autoagent.window.tokens import Tokens
from autoagent.window.turns import Audience
from autoagent.window.window import Window
from tests import protocols, scripted

GOAL = "Count the herons on the marsh."
TOOLS = [Tool("read_file", "Read.", {"type": "object"})]
SERVERS = {"chat": protocols.Chat, "responses": protocols.Responses, "messages": protocols.Messages}
MODELS = [
    ("chat", "gemini-x", "tools"),
    ("chat", "deepseek-x", "tools"),
    ("chat", "plain", "json"),
    ("responses", "gpt-x", "tools"),
    ("responses", "gpt-x", "json"),
    ("messages", "claude-a", "tools"),
    ("messages", "claude-b", "json"),
]
texts = st.builds(
    lambda unit, times: unit * times,
    st.sampled_from(["word ", "苍鹭", "9f3a", "{}\n", " ", "🦩 "]),
    st.sampled_from([0, 1, 30, 400]),
)
steps = st.fixed_dictionaries(
    {
        "other": st.none() | st.sampled_from(MODELS),
        "text": texts,
        "thinking": texts,
        "results": st.lists(texts, max_size=3),
        "unanswered": st.sampled_from([0, 0, 0, 1]),
        "stop": st.sampled_from(["end", "end", "end", "length"]),
        "image": st.sampled_from([False, False, True]),
        "after": st.sampled_from([None, "feedback", "task", "loop", "rebrief"]),
    }
)


def said_in(step, form):
    calls = [("read_file", {"file": result[:200]}) for result in step["results"]]
    if form == "tools":
        return protocols.Said(calls, step["text"], step["thinking"], step["stop"])
    text = scripted.call("read_file", file=step["text"]) if calls else f"No. {step['text']}"
    return protocols.Said((), text, step["thinking"], step["stop"])


def ask(window, model, said, number, budget, tokens):
    api, name, form = model
    audience = Audience(f"{api}/{name}", form == "tools", lambda _: Image("image/png", b"x"))
    request = Request(window.preamble[0], window.spoken(audience), TOOLS * audience.native)
    parts = [request.system, *(turn.text for turn in request.turns)]
    for turn in request.turns:
        is_users = isinstance(turn, UserTurn)
        parts += [r.text for r in turn.results] if is_users else [c.arguments for c in turn.calls]
    assert sum(map(tokens.count, parts)) <= budget

    wire = ADAPTERS[api].encode(Target(name, "", 8_000), request)
    sent, server, meter = (
        scripted.Request(json.loads(json.dumps(wire.body))),
        SERVERS[api](),
        Meter(),
    )
    sent.headers = wire.headers | {"x-api-key": "key"}
    server.check(sent)
    assert GOAL in sent.system
    stream = scripted.events(*server.events(said, sent, number)).body.encode()
    reply = ADAPTERS[api].reader(request, audience.maker, meter).read([stream], lambda: None)
    paid = {"model": name, "usage": meter.usage, "cost_usd": None}
    return Replied(step=number, **paid, **read_reply(reply, form, number))


@pytest.mark.parametrize("api", SERVERS)
@settings(max_examples=15)
@given(st.data(), st.lists(steps, min_size=3, max_size=12), st.integers(60, 5_000))
def test_any_history_and_any_budget_make_a_valid_request(api, data, history, budget):
    own = data.draw(st.sampled_from([model for model in MODELS if model[0] == api]))
    tokens, window = Tokens(), Window("standard", [f"Goal: {GOAL}"])
    window.apply(Told(kind="task", text="Begin."))
    for number, step in enumerate(history, 1):
        if window.size(tokens) > budget:
            window.apply(compact(window, 0, budget, tokens, Lasting([step["text"]])))
        model = step["other"] or own
        replied = ask(window, model, said_in(step, model[2]), number, budget, tokens)
        window.apply(replied)
        # A self-call's window holds calls of its parent that have no result yet.
        for index in range(len(replied.calls) - step["unanswered"]):
            result = {"text": step["results"][index], "has_image": step["image"], "status": "ok"}
            window.apply(CallFinished(step=number, call=number, name="read_file", **result))
        if step["after"] == "rebrief":
            window.apply(Briefed(profile="standard", preamble=(f"Goal {number}: {GOAL}",)))
        elif step["after"]:
            window.apply(Told(kind=step["after"], text=step["text"]))
