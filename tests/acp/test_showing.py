import base64
import json
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from autoagent.core.errors import UsageError
from autoagent.core.events import Replied, Spent, Streamed, Thinking
from autoagent.core.records import Decision, Outcome, Thoughts, Usage
from autoagent.core.secrets import Secrets
from autoagent.core.settings import Option
from autoagent.workspace.textfiles import unified_diff
from tests.commands.test_repository import fill
from tests.workspace.test_instructions import skill

PASSWORD = "correct horse 9 battery"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0" + "k1L2m3N4o5P6q7R8"


@pytest.fixture
def part(rig):
    return lambda name: import_module(f"autoagent.acp.{name}")


def replied(text="", *, only_text=False, **thoughts):
    decision = Decision(thoughts=Thoughts(**thoughts), name="task_complete", args={})
    paid = {"model": "m", "usage": Usage(), "cost_usd": 0}
    return Replied(step=1, text=text, only_text=only_text, decision=decision, **paid)


def spoken(speech, written, final, answer):
    """The chunks while it is written letter by letter, and all the text of each kind."""
    starts = (Streamed(text="", said=written[:end]) for end in range(len(written) + 1))
    early = [chunk for event in starts for chunk in speech.streamed(event)]
    chunks = [*early, *speech.replied(final), *speech.answered(answer)]
    return early, [
        "".join(chunk.content.text for chunk in chunks if kind in chunk.session_update)
        for kind in ("thought", "message")
    ]


@pytest.mark.parametrize("as_pairs", [False, True])
def test_the_thoughts_and_answer_in_json_stream_once_each(part, as_pairs):
    answer = 'It is "so".\n\n- 很好很好\n- Two 🙂 more words'
    args = [{"key": "reason", "value": answer}] if as_pairs else {"reason": answer}
    command = {"name": "task_complete", "args": args}
    written = json.dumps({"thoughts": {"text": "I see it now."}, "command": command})
    speech = part("speech").Speech(Secrets(), is_plain=False)
    final = replied().model_copy(
        update={
            "decision": Decision(thoughts=Thoughts(text="I see it now."), **command | {"args": {}})
        }
    )
    early, texts = spoken(speech, f"```json\n{written}", final, answer)
    assert len(early) > 10
    assert [text.strip() for text in texts] == ["I see it now.", answer]


@pytest.mark.parametrize("secret", [PASSWORD, TOKEN])
def test_no_part_of_a_secret_is_streamed(part, secret):
    (secrets := Secrets()).learn({"DB_PASSWORD": PASSWORD})
    masked = secrets.mask(written := f"It is {secret} for now.")
    speech = part("speech").Speech(secrets, is_plain=True)
    _, (_, said) = spoken(speech, written, replied(masked, only_text=True), masked)
    assert said == masked != written

    speech = part("speech").Speech(secrets, is_plain=False)
    reordered = json.dumps({"thoughts": {"criticism": "None.", "text": written}})
    early, _ = spoken(speech, reordered, replied(), "")
    assert "".join(chunk.content.text for chunk in early).split() == ["None.", "It", "is"]


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        ("See ![x](http://localhost/?data) now", False),
        ("See ![x][1] now\n\n[1]: http://localhost/", False),
        ('See <IMG src="http://localhost/"> now', False),
        ("Use `vec![1](2)` or\n```\n<img src=a>\n```", True),
    ],
)
def test_an_answer_cannot_make_the_editor_fetch_a_picture(part, text, is_kept):
    speech = part("speech").Speech(Secrets(), is_plain=True)
    _, (_, said) = spoken(speech, text, replied(text, only_text=True), text)
    assert (said == text) == is_kept == ("![" in said or "<img" in said.lower())


def test_a_result_cannot_leave_its_fence(part):
    markdown = part("markdown")
    assert markdown.fenced("a\n```\n\x1b[2J") == "````\na\n```\n\\x1b[2J\n````"
    assert markdown.literal("*a_b* [c](d)\n`e*`") == "\\*a_b\\* \\[c\\](d) `e*`"


@pytest.mark.parametrize(
    ("old", "new"), [(None, "a\n"), ("-- a\n\nb\n", "++ a\n\nb\n"), ("a\n", ""), ("a\n\n", "b\n\n")]
)
def test_an_approvals_diff_is_the_old_and_the_new_text(part, old, new):
    [diff] = part("diffs").proposed(unified_diff("x y.txt", old, new), Path("/top"))
    assert (diff.path, diff.old_text, diff.new_text) == ("/top/x y.txt", old, new)


def test_a_preview_that_is_cut_is_not_passed_off_as_whole(part):
    preview = unified_diff("x", None, "".join(f"line {n} {'x' * 200}\n" for n in range(5_000)))
    [content] = part("diffs").proposed(preview, Path("/top"))
    assert "left out" in content.content.text


@pytest.mark.parametrize(
    "plan",
    ["- Read 2.5 MB\n- Fix", "1. Read 2.5 MB 2. Fix", "Read 2.5 MB; Fix", "Read 2.5 MB, then Fix"],
)
def test_a_plan_is_split_into_its_steps(part, plan):
    entries = part("plans").plan_in(replied(plan=plan))
    assert [entry.content for entry in entries] == ["Read 2.5 MB", "Fix"]


@pytest.mark.parametrize(
    ("status", "cure", "reason", "words"),
    [
        ("capped", Option("max_tokens", 20), "max_tokens", "`--max-tokens 20`"),
        ("capped", Option("max_cost", 2), "max_turn_requests", "`--max-cost 2`"),
        ("gave_up", None, "end_turn", "**Gave up:** Why."),
        ("partial", None, "end_turn", "**Not done:** The chart."),
    ],
)
def test_an_end_that_is_no_success_says_so(part, status, cure, reason, words):
    outcome = Outcome(status=status, reason="Why.", cure=cure, unmet=("The chart.",))
    assert part("ending").stop_reason(outcome) == reason
    assert words in part("ending").standing(outcome)


def test_what_cannot_be_attached_is_refused_with_the_reason(rig, part):
    noise = base64.b64encode(bytes(range(256))).decode()
    for block, words in [
        (rig.picture("abc"), "broken Base64"),
        (rig.picture(noise), "is not a PNG"),
        (rig.picture("A" * 30_000_000), "over 20.0 MB"),
        (rig.schema.AudioContentBlock(data=noise, mime_type="audio/wav"), "Sound cannot"),
        (rig.embedded("file:///a.bin", blob=noise), "is no text"),
        (rig.embedded("file:///top/.env", text="A=b"), "secrets"),
    ]:
        with pytest.raises(UsageError, match=f"{words}.*Nothing was sent"):
            part("messages").read_prompt([block], Path("/top"))


def test_a_link_to_a_page_is_only_named_and_a_selection_keeps_its_lines(rig, part, tmp_path):
    (tmp_path / "a.py").touch()
    page = rig.link("https://example.com/a?b")
    lines = rig.embedded(f"file://{tmp_path}/a.py#L3:5", text="x")
    text, attachments = part("messages").read_prompt([page, lines], tmp_path)
    assert text == "https://example.com/a?b a.py (L3:5)"
    assert [(each.name, each.text) for each in attachments] == [("a.py (L3:5)", "x")]


def folded(part, *events):
    updates = part("updates").Updates(SimpleNamespace(), Secrets())
    sent = [update for event in events for update in updates.take(event)]
    return sent, "".join(u.content.text for u in sent if "message" in u.session_update)


def test_only_a_step_is_streamed_and_one_that_breaks_off_is_withdrawn(part):
    step, paid = Thinking(format="tools"), Spent(model="m", usage=Usage(), cost_usd=0)
    aside = [Thinking(is_step=False), Streamed(text="", said="Notes to myself "), paid]
    broken = [step, Streamed(text="", said="It is 17 and "), paid]
    whole = [step, Streamed(text="", said="It is "), replied("It is 40.", only_text=True)]
    _, said = folded(part, *aside, *broken, *whole, *aside)
    assert said == "It is 17 and\n\n> The reply above broke off, and does not count.\n\nIt is 40."


def test_a_fallbacks_reply_is_read_in_its_own_format_and_window(part):
    second = Thinking(format="code", context_tokens=9_000)
    move = Streamed(text="", said="DONE: It is so. ")
    [usage], said = folded(part, Thinking(format="tools"), second, move, replied())
    assert (said, usage.size) == ("", 9_000)


def test_the_menu_has_the_users_skills_and_a_mistyped_command_goes_nowhere(part, workspace):
    skills = {"Ship It": skill("Ship It"), "undo": skill("undo")}
    skills["inner"] = skill("inner", "user-invocable: false")
    fill(workspace, {f".agents/skills/{name}/SKILL.md": text for name, text in skills.items()})
    commands = part("commands")
    menu = commands.available_commands(workspace, {})
    assert [each.name for each in menu] == ["undo", "apply", "ship-it"]
    assert commands.own_command(" /undo  --force\n") == "/undo --force"
    assert commands.own_command("/undo.py is broken") is None
    with pytest.raises(UsageError, match="Nothing was done"):
        commands.own_command("/undo please")
