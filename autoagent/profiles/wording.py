"""What a task's words show, by the cues in `prompts/small.toml`."""

import re
from collections.abc import Sequence

from autoagent.core.commands import Command
from autoagent.core.prompts import prompt_data

_URL = re.compile(r"https?://(?:[^\s<>\"'`()\]，。]|\([^\s()]{0,100}\))+")
_LINK = re.compile(r"\[([^\[\]]{1,80})\]\((https?://[^\s)]+)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[。？\n]")
_COMMON_STEMS = {"page", "here", "thi", "that", "with", "from", "your", "what", "home", "site"}
_LOOK_BEHIND = 60


def has(cue: str, text: str) -> bool:
    return bool(re.search(prompt_data("small")["cues"][cue], text, re.I))


def asks_for(name: str, text: str) -> bool:
    """Whether the text wants a file of that name made, and does not just speak of it."""
    sentence = next((s for s in _SENTENCE_END.split(text) if name in s), text)
    before = sentence[: sentence.find(name)][-_LOOK_BEHIND:]
    if has("source", before) or has("negation", before):
        return False
    return has("save", sentence) or not has("inquiry", sentence)


def forbids(name: str, text: str) -> bool:
    return name in text and has("negation", text[: text.find(name)][-_LOOK_BEHIND:])


def only_inquires(text: str) -> bool:
    asking = any(has("inquiry", sentence) for sentence in _SENTENCE_END.split(text))
    return has("hands_off", text) or (asking and not has("fix", text) and not has("save", text))


def urls_in(text: str) -> list[str]:
    return list(dict.fromkeys(url.rstrip(".,;:!?") for url in _URL.findall(text)))


def links_about(task: str, page: str) -> list[str]:
    """The page's links whose labels share a word with the task."""
    words = _stems(_URL.sub(" ", task))
    return [url for label, url in _LINK.findall(page) if _stems(label) & words]


def _stems(text: str) -> set[str]:
    return {word[:5].rstrip("s") for word in re.findall(r"\w{4,}", text.lower())} - _COMMON_STEMS


def cued(task: str, commands: Sequence[Command]) -> list[Command]:
    """The commands beyond the usual ones that the task's words call for, or name."""
    data = prompt_data("small")
    return [
        command
        for command in commands
        if command.name not in data["usual"]
        and re.search(data["command_cues"].get(command.name) or _by_name(command), task, re.I)
    ]


def _by_name(command: Command) -> str:
    return r"(?s)\A" + "".join(rf"(?=.*(?<![a-z]){re.escape(w)})" for w in command.name.split("_"))
