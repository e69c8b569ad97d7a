"""What is typed in `chat`: its commands, `@path`, and Tab for both."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from autoagent.core.environment import Environment
from autoagent.workspace.disk import BULKY_FOLDERS, Walk

COMMANDS = {
    "/help": ("", "Show this"),
    "/diff": ("[PATH...]", "What the conversation has changed"),
    "/undo": ("[--force]", "Take back the last turn, with its files"),
    "/cost": ("", "The tokens and the money so far"),
    "/model": ("[NAME]", "Show the model, or go on with another"),
    "/open": ("PORT", "Let your browser reach a server that it started"),
    "/apply": ("", "With --copy or --hold: merge the work in now"),
    "/detach": ("[TEXT]", "Leave, and have the job finished overnight"),
    "/exit": ("", "Leave; so does Ctrl-D"),
}
_COMMAND = re.compile(r"(/\??|/[A-Za-z][\w:-]*)(?:\s+(.*))?", re.S)
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))')
_TYPING = re.compile(r'(?<![^\s(])@(?:"([^"\n]*)|([^\s"]*))\Z')
_PUNCTUATION = ".,;:!?)'\"`。，"
_MOST_OFFERED, _WALK_SECONDS = 100, 0.5


def command_in(text: str) -> tuple[str, str] | None:
    """Its name and the rest, known or not. A path such as /tmp or /etc/hosts is no command."""
    if not (found := _COMMAND.fullmatch(text)):
        return None
    name = {"/quit": "/exit", "/?": "/help", "/": "/help"}.get(found[1].lower(), found[1].lower())
    if name not in COMMANDS and found[2] and os.path.exists(found[1]):
        return None
    return name, found[2] or ""


def mentions(text: str, workspace: Path) -> tuple[list[str], list[str]]:
    """The paths after `@` that exist, and those that do not. `@property` is neither."""
    found, missing = [], []
    for quoted, word in _MENTION.findall(text):
        bare = word.rstrip(_PUNCTUATION)
        names = [quoted] if quoted else [bare, word, re.sub(r"(?::\d+)+(?:-\d+)?$|'s$", "", bare)]
        if name := next((n for n in names if n and os.path.exists(_path(n, workspace))), None):
            found.append(name)
        elif quoted or re.fullmatch(r"[\w./~-]*(?:/[\w.-]*|\.\w{1,4})", bare):
            missing.append(quoted or bare)
    return list(dict.fromkeys(found)), missing


def is_outside(name: str, workspace: Path) -> bool:
    return not Path(os.path.realpath(_path(name, workspace))).is_relative_to(workspace)


def _path(name: str, workspace: Path) -> Path:
    return workspace / os.path.expanduser(name.replace("\0", " "))


class ChatCompleter(Completer):
    def __init__(self, workspace: Path, skills: Callable[[], Mapping[str, str]] = dict) -> None:
        """`skills` gives what each `/name` is about."""
        self._workspace, self._skills = workspace, skills

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if re.fullmatch(r"/[\w:.-]*", before):
            own = {name: about for name, (_usage, about) in COMMANDS.items()}
            for name, about in {**own, **self._skills()}.items():
                if name.startswith(before):
                    yield Completion(name, -len(before), display_meta=about)
        elif typing := _TYPING.search(before[-1000:]):
            for path in self._paths(typing[1] or typing[2] or "")[:_MOST_OFFERED]:
                closed = path if path.endswith("/") else f'{path}"'
                text = f'@"{closed}' if typing[1] is not None or " " in path else f"@{path}"
                yield Completion(text, -len(typing[0]), display=path)

    def _paths(self, typed: str) -> list[str]:
        """What goes on from `typed`; if nothing does, files anywhere with that in their names."""
        folder, slash, start = typed.rpartition("/")
        paths: list[str] = []
        with suppress(OSError), os.scandir(_path(folder + slash, self._workspace)) as entries:
            paths = [
                folder + slash + entry.name + "/" * entry.is_dir()
                for entry in entries
                if entry.name.startswith(start) and (start or not entry.name.startswith("."))
            ]
        if not paths and start and not slash:
            found = (
                e for e in Walk(self._workspace, _WALK_SECONDS) if start.lower() in e.name.lower()
            )
            paths = [os.path.relpath(entry.path, self._workspace) for entry in found]
            paths = [path for path in paths if BULKY_FOLDERS.isdisjoint(path.split("/"))]
        return sorted(path for path in paths if path.isprintable())


class MaskedHistory(FileHistory):
    def __init__(self, file: Path, environment: Environment) -> None:
        file.touch(mode=0o600)
        super().__init__(file)
        self._environment = environment

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):  # The message itself must still be sent.
            super().store_string(self._environment.redact(string))
