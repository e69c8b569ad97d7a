"""A folder's AGENTS.md, or what stands for it, with the files that it imports."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from autoagent.core.decoding import escape_name
from autoagent.core.spelling import real_path
from autoagent.workspace.instructions.sources import Sources, UnfitError

MAX_CHARACTERS = 32_000
MAX_IMPORTS, MAX_IMPORT_DEPTH = 50, 5
# Of these, the first with any text counts.
_CHOICES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md")
_PERSONAL = "CLAUDE.local.md"
_CODE_OR_COMMENT = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ \t>]*+(?P=fence)|\Z)"
    r"|(?<!`)(?P<ticks>`++)[^\n]*?(?<!`)(?P=ticks)(?!`)|<!--.*?(?:-->|\Z)",
    re.M | re.S,
)
_IMPORT = re.compile(r"(?<![A-Za-z0-9./@\\-])@((?:\\ |[\w./~+@-]){1,500})")
# Any other word after an @ may be a person, a package or a decorator.
_SURELY_A_FILE = re.compile(r"(?:\.\.?|~)/.*|.*\.(?:md|mdc|mdx|txt|rst)", re.I)


@dataclass(frozen=True)
class Guide:
    name: str
    """The file's path from the workspace."""
    text: str
    folder: str = ""
    """The subfolder in which it holds. Empty for the whole workspace."""
    is_import: bool = False
    is_cut: bool = False

    @property
    def next_line(self) -> int:
        return self.text.count("\n") + 1


def imports_in(text: str) -> list[str]:
    """The paths written as `@path`, outside code and comments."""
    prose = _CODE_OR_COMMENT.sub(" ", text[:MAX_CHARACTERS]) if "@" in text else ""
    names = (name.replace("\\ ", " ").rstrip("._") for name in _IMPORT.findall(prose))
    return list(dict.fromkeys(filter(None, names)))


def fitted(guides: Sequence[Guide], room: int) -> list[Guide]:
    """Cut to `room` characters in all. Imports give way first, then the outermost folders."""
    cut = {}
    for guide in [
        *(g for g in guides[::-1] if not g.is_import),
        *(g for g in guides if g.is_import),
    ]:
        if len(text := guide.text) > (most := min(room, MAX_CHARACTERS)):
            text = text[: text.rfind("\n", most // 2, most) + 1 or most]
            cut[guide] = replace(guide, text=text, is_cut=True)
        room -= len(text)
    return [cut.get(guide, guide) for guide in guides]


class Guides:
    """Collects them, each file once, so that imports may form a circle."""

    def __init__(self, sources: Sources, known: Sequence[Guide] = ()) -> None:
        self._sources = sources
        self._taken = {real_path(sources.root / guide.name) for guide in known}
        self.found: list[Guide] = []
        self.imports = 0
        """How many were looked for."""

    def add_folder(self, folder: Path) -> None:
        sources = self._sources
        if folder.name == ".claude" and folder != sources.root:
            return  # Its file counts for the folder above.
        scope = sources.shown(folder) if sources.root in folder.parents else ""
        first = None
        for file in (folder / name for name in _CHOICES if os.path.lexists(folder / name)):
            if first:
                self._pass_over(file, first)
            elif self._add(file, scope):
                first = file
        if os.path.lexists(folder / _PERSONAL):
            self._add(folder / _PERSONAL, scope)

    def _pass_over(self, file: Path, first: Path) -> None:
        """A link to what was read, a copy of it or a bare import of it loses nothing."""
        sources = self._sources
        with suppress(UnfitError):
            text = sources.text(sources.read(file)).strip()
            is_known = real_path(file) in self._taken or text in (g.text for g in self.found)
            if is_known or text.replace("@./", "@") in ("", f"@{first.name}"):
                return
        sources.tell(
            f"{self._name(file)} is not read: {self._name(first)} comes first. To have both, "
            f"add the line @{os.path.relpath(file, first.parent)} to that."
        )

    def _add(self, file: Path, scope: str, depth: int = 0) -> bool:
        """Whether the model has its text."""
        if (real := real_path(file)) in self._taken:
            return True
        if not (text := self._users_text(file)):
            return False
        self._taken.add(real)
        self.found.append(Guide(self._name(file), text, scope, is_import=depth > 0))
        for name in imports_in(text):
            # The file may be a link, and its author may have meant either folder.
            paths = [f.parent / os.path.expanduser(name) for f in (real, file)]
            path = next(filter(os.path.lexists, paths), paths[0])
            if real_path(path) in self._taken:
                continue
            if not (os.path.isfile(path) or _SURELY_A_FILE.fullmatch(name)):
                continue
            self.imports += 1
            if depth < MAX_IMPORT_DEPTH and self.imports <= MAX_IMPORTS:
                self._add(path, scope, depth + 1)
                continue
            self._sources.tell(
                f"{self._name(file)} is followed without @{name} and its later imports: the limit "
                f"is {MAX_IMPORTS} files, {MAX_IMPORT_DEPTH} deep."
            )
            break
        return True

    def _users_text(self, file: Path) -> str:
        sources, name = self._sources, self._name(file)
        try:
            data = sources.read(file)
            if found := sources.judge(file, data):
                data = found.users_own or b""
                what = f"Your earlier {name} is followed" if data else f"{name} is not followed"
                sources.tell(f"{what}: {sources.why(found)}")
            return sources.text(data)
        except UnfitError as why:
            sources.tell(f"{name} is not followed: {why}")
            return ""

    def _name(self, file: Path) -> str:
        path = real_path(file.parent) / file.name
        is_near = path.is_relative_to(self._sources.top)
        return escape_name(os.path.relpath(path, self._sources.root) if is_near else str(path))
