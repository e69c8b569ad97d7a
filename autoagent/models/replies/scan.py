"""Walk a reply once, from left to right, and collect its commands.

An object, a call or a think block is passed over whole, so nothing that it quotes is a command.
"""

import re

from autoagent.core.errors import UnusableReplyError
from autoagent.core.records import Decision, Thoughts
from autoagent.core.text import encodable
from autoagent.models.replies import react, tags
from autoagent.models.replies.loose_json import read_json, same
from autoagent.models.replies.refusals import MAX_PARTS, near, refusal
from autoagent.models.replies.shapes import KEYS, command_in, decision, thoughts_in

_THINK = "think|thinking|thought|reasoning"
_KEY = "(?i:" + "|".join(KEYS) + ")"
_OBJECT = rf"""\{{\s*+(?:["'“‘]|/[/*]|\#\s|\w++\s*+:\s*+["'“‘{{\[]|{_KEY}\s*+:)"""
_MARKS = {
    "json": rf"(?:\[\s*+)?{_OBJECT}",
    "think": rf"(?<!`)<(?P<tag>{_THINK})>|\[THINK\]|<\|channel\|>analysis(?! to=)",
    "think_end": rf"(?<!`)</(?:{_THINK})>",
    "function": tags.FUNCTION,
    "recipient": r"\bto=functions\.(?P<called>[\w.-]++)[^{\n]{0,80}?<\|message\|>\s*+(?=\{)",
    "leftover": r"""["'”]\s*+\}|</parameter>|,(?<=\},)\s*+"\w++"\s*+:""",
}
_LABELS = {
    "thought": react.THOUGHT,
    "action": react.ACTION,
    "input": react.INPUT,
    "answer": react.ANSWER,
    "observation": react.OBSERVATION,
}
_ANY_MARK, _ANY_LABEL = (
    "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items())
    for patterns in (_MARKS, _LABELS)
)
# The lookaheads are for speed: they spare most characters the list of alternatives.
_MARK = re.compile(
    rf"""(?=[\[{{<t"'”,])(?:{_ANY_MARK})"""
    rf"|(?:^|(?<=</think>)|(?<=<\|message\|>))[ \t]{{0,16}}+(?=\S)(?:{_ANY_LABEL})",
    re.MULTILINE,
)
# A small object in prose that cannot be a reply, and so need not be JSON.
_ASIDE = re.compile(
    rf"""\{{(?>(?:(?!["']?{_KEY}\b)"""
    r"""(?:[^{}"'“‘\n]|"(?>(?:[^"\\\n]|\\.)*)"|'(?>(?:[^'\\\n]|\\.)*)'))*)\}"""
)
_THINK_TAG = re.compile(rf"<(?:{_THINK})>|(?P<end>^</(?:{_THINK})>)", re.MULTILINE)


def find_decision(text: str, finished: bool) -> Decision:
    """The reply's one command. `finished` says that the model itself ended the reply."""
    if not text.strip():
        raise refusal("empty")
    return _Scan(text.lstrip("\ufeff"), finished).run()


class _Scan:
    def __init__(self, text: str, finished: bool) -> None:
        self.text = text
        self.finished = finished
        self.commands: list[Decision] = []
        self.thoughts: dict[str, str] = {}
        self.thought_start: int | None = None
        self.unread_action = False

    def run(self) -> Decision:
        position = 0
        for _ in range(MAX_PARTS + 1):
            if not (mark := _MARK.search(self.text, position)):
                self._end_thought(len(self.text))
                return self._choose()
            position = self._read(mark)
        raise refusal("too_many_parts", limit=MAX_PARTS)

    def _read(self, mark: re.Match[str]) -> int:
        """Take in what starts at `mark`, and return where it ends."""
        text, end = self.text, mark.end()
        command = None
        if mark.lastgroup not in ("json", "think", "leftover"):
            self._end_thought(mark.start())
        match mark.lastgroup:
            case "json":
                command, end = self._json(mark.start())
            case "think":
                end = self._skip_thinking(mark)
            case "think_end":
                # Some chat templates open the block themselves: all so far was a draft.
                self.commands, self.thoughts, self.unread_action = [], {}, False
            case "function":
                command, end = tags.read_function(text, mark["name"], end)
            case "recipient":
                args, end = read_json(text, end)
                command = decision(mark["called"], args)
            case "thought":
                self.thought_start = end
            case "action":
                command, end = react.read_action(text, end, self.finished)
                self.unread_action |= end == mark.end()
            case "answer" if not self.unread_action:
                command, end = react.read_answer(text, end, self.finished)
            case "answer" | "input":
                raise refusal("bad_action")
            case "observation":
                end = self._drop_observation(end)
            case "leftover" if self.commands:
                # The command seemed to end, yet here is more of it.
                raise refusal("quote", near=near(text, mark.start()))
        if command:
            self.commands.append(command)
        return end

    def _json(self, start: int) -> tuple[Decision | None, int]:
        if aside := _ASIDE.match(self.text, start):
            return None, aside.end()
        try:
            value, end = read_json(self.text, start)
            command = command_in(value)
        except UnusableReplyError:
            # A draft may be broken, but it must be closed: else the tag may be an argument's text.
            draft = self.text[start : self._end_of_draft(start) or start]
            if not draft or draft.count('"') % 2 or draft.count("{") != draft.count("}"):
                raise
            return None, start + len(draft)
        if command:
            self._end_thought(start)
        self.thoughts = thoughts_in(value) | self.thoughts
        return command, end

    def _skip_thinking(self, mark: re.Match[str]) -> int:
        closer = "[/THINK]" if mark[0] == "[THINK]" else "<|end|>"
        closer = f"</{mark['tag']}>" if mark["tag"] else closer
        if (found := self.text.find(closer, mark.end())) >= 0:
            return found + len(closer)
        if self.thought_start is not None and self.text[mark.start() - 1] != "\n":
            return mark.end()  # A Thought that mentions the tag.
        if not self.commands:
            raise refusal("only_thinking")
        return len(self.text)

    def _drop_observation(self, start: int) -> int:
        if end := self._end_of_draft(start):
            return end
        if not self.commands:
            raise refusal("observation")
        return len(self.text)

    def _end_of_draft(self, start: int) -> int | None:
        """Where a think block closes, if `start` is in one that has no opening tag."""
        tag = _THINK_TAG.search(self.text, start)
        return tag.start() if tag and tag["end"] else None

    def _end_thought(self, end: int) -> None:
        if self.thought_start is not None:
            thought = self.text[self.thought_start : end].strip().removesuffix("```json")
            self.thoughts.setdefault("text", encodable(thought.removesuffix("```").rstrip()))
            self.thought_start = None

    def _choose(self) -> Decision:
        if not self.commands:
            raise refusal("bad_action" if self.unread_action else "no_command")
        first, *others = self.commands
        if any(other.name != first.name or not same(other.args, first.args) for other in others):
            raise refusal("several")
        return Decision(thoughts=Thoughts(**self.thoughts), name=first.name, args=first.args)
