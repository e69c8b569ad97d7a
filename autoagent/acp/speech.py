"""A reply's thoughts and its answer, passed on as they are written. Nothing can be unsaid."""

import re
from contextlib import suppress
from typing import Any, Literal
from uuid import uuid4

from acp import schema
from pydantic_core import from_json

from autoagent.acp.markdown import PICTURE, without_pictures
from autoagent.core import credentials
from autoagent.core.events import Replied, Streamed
from autoagent.core.secrets import Secrets
from autoagent.ui.plain import printable

Chunk = schema.AgentMessageChunk | schema.AgentThoughtChunk

_MESSAGES = ("said", "speak", "answer")
_THOUGHTS = ("text", "reasoning", "criticism")
# A key may be cut anywhere. Scripts that have no spaces need not wait for one.
_LAST_WORD = re.compile(r"[!-~]*")
_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)", re.S)
# How text begins that may turn out to be a command, by whether the model has tools for those.
_A_COMMAND = {
    True: re.compile(r"<|\[TOOL"),
    False: re.compile(r"[<\[`]|[*# ]*(?:Thought|Plan|Action|Final|DONE|SAVE)|.*?(?:```|\{)", re.S),
}
_OVERLAP = 40


class Speech:
    """The reply of one step."""

    def __init__(self, secrets: Secrets, *, is_plain: bool = False, is_over: bool = False) -> None:
        """`is_plain` says that its text is no command, as the model calls tools."""
        self._secrets, self._is_plain = secrets, is_plain
        self.is_over = is_over
        self._id = uuid4().hex
        self._sent: dict[str, str] = {}

    def streamed(self, event: Streamed) -> list[Chunk]:
        if self.is_over:  # This is the reply to a request that is no step.
            return []
        parts, said = {"thinking": event.reasoning}, event.said
        if thinking := _THINKING.match(said):
            parts["thinking"], said = thinking[1], said[thinking.end() :]
        whole = {"thinking"} if said else set()
        if (written := said.lstrip("`json\n ")).startswith("{"):
            parts |= _parts_of(written, "trailing-strings")
            whole.update(_parts_of(written, "on"))
        elif written and not _A_COMMAND[self._is_plain].match(said.lstrip()):
            parts["said"] = said
        return [
            chunk
            for name, text in parts.items()
            for chunk in self._more(name, settled(text, self._secrets, is_whole=name in whole))
        ]

    def replied(self, event: Replied) -> list[Chunk]:
        thoughts, self.is_over = event.thoughts, True
        is_summary = "thinking" in self._sent and "reasoning" not in self._sent
        parts = {"thinking" if is_summary else "reasoning": thoughts.reasoning}
        if event.is_native or event.only_text:
            parts["said"] = event.text.removeprefix("…")
        else:
            first = "said" if "said" in self._sent else "text"  # Prose may come before a command.
            parts = {first: thoughts.text, **parts, "criticism": thoughts.criticism}
            if not any(call.name == "task_complete" for call in event.calls):
                parts["speak"] = thoughts.speak
        return [chunk for name, text in parts.items() for chunk in self._more(name, text)]

    def break_off(self) -> bool:
        """No more of it will come. Returns whether the user has read some of it as a message."""
        was_read = not self.is_over and any(name in _MESSAGES for name in self._sent)
        if not self.is_over:
            self.is_over, self._sent = True, {}
        return was_read

    def answered(self, answer: str) -> list[Chunk]:
        """What is still unsaid of the turn's answer."""
        is_said = _shown(answer) == self._sent.get("said")
        return [] if is_said else self._more("answer", answer)

    def _more(self, name: str, text: str) -> list[Chunk]:
        text, sent = _shown(text), self._sent.get(name, "")
        if sent.startswith(text):
            return []
        self._sent[name], is_message = text, name in _MESSAGES
        if not sent:
            # Many editors join all the chunks of one kind.
            rest = "\n\n" * (sum((n in _MESSAGES) == is_message for n in self._sent) > 1) + text
        elif text.startswith(sent):
            rest = text[len(sent) :]
        else:  # The journal keeps only the two ends of a long thought.
            _, found, rest = text.rpartition(sent[-_OVERLAP:])
            rest = rest if found else f"\n\n{rest}"
        kind = schema.AgentMessageChunk if is_message else schema.AgentThoughtChunk
        message = self._id + "-thought" * (not is_message)
        return (
            [kind(content=schema.TextContentBlock(text=rest), message_id=message)] if rest else []
        )


def settled(text: str, secrets: Secrets, *, is_whole: bool = False) -> str:
    """The start of `text` that masking will leave alone, however it goes on."""
    if not is_whole and (word := _LAST_WORD.match(text[::-1])):
        end = len(text) - word.end()
    else:
        end = len(text)
    ends = [end, *(start for start, _ in credentials.find(text)[:1])]
    ends += [text.find("-----BEGIN"), picture.start() if (picture := PICTURE.search(text)) else -1]
    for secret in secrets.known():
        ends.append(text.find(secret))
        start = text.find(secret[0], max(len(text) - len(secret), 0))
        while start >= 0 and not secret.startswith(text[start:]):
            start = text.find(secret[0], start + 1)
        ends.append(-1 if is_whole else start)
    return text[: min(end for end in ends if end >= 0)]


def _shown(text: str) -> str:
    return without_pictures(printable(text)).strip()


def _parts_of(text: str, partial: Literal["on", "trailing-strings"]) -> dict[str, str]:
    """Of a reply in JSON that is not yet whole: with the text that is being written, or without."""
    parts: dict[str, Any] = {}
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        reply = from_json(text, allow_partial=partial)
        thoughts = reply.get("thoughts")
        parts |= {n: thoughts.get(n) for n in _THOUGHTS} if isinstance(thoughts, dict) else {}
        if reply["command"]["name"] == "task_complete":
            args = reply["command"]["args"]
            pairs = args.items() if isinstance(args, dict) else map(_pair, args)
            parts["answer"] = dict(pairs)["reason"]
    return {name: part for name, part in parts.items() if isinstance(part, str)}


def _pair(argument: dict[str, Any]) -> tuple[Any, Any]:
    return argument.get("key"), argument.get("value")
