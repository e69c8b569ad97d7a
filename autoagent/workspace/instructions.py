"""A repository's own words to an agent: AGENTS.md files and Agent Skills."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.services import Service
from autoagent.core.text import one_line
from autoagent.workspace.disk import BULKY_FOLDERS, open_regular
from autoagent.workspace.paths import MAX_PATH_BYTES, MAX_READ_BYTES, Workspace
from autoagent.workspace.secret_files import is_secret_name
from autoagent.workspace.textfiles import with_line_ends

MAX_CHARACTERS = 16_000
MAX_SKILLS = 50
GUIDE_NAMES = ("AGENTS.md", "CLAUDE.md")
_DESCRIPTION_CHARACTERS = 1_024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---", re.S)
# Any other kind of file may be code, or tell a program what code to load.
_OUTPUT = re.compile(
    r"(?!package|requirements|constraints|readme|cmake|.*config).*"
    r"\.(log|out|tmp|txt|[ct]sv|jsonl?|db|sqlite3?|html|pdf|docx|xlsx|pptx|png|jpe?g|gif|svg)",
    re.I,
)


@dataclass(frozen=True)
class Guide:
    name: str
    """The file's path from the workspace."""
    text: str
    is_cut: bool


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    file: str


@dataclass(frozen=True)
class Unasked:
    """A file, or a link, that a run wrote without being asked to."""

    run: str
    path: Path
    users_own: bytes | None
    """What the user had there before, if that is kept."""
    is_new: bool
    """The user is not known to have had a file there."""


Judge = Callable[[Path, bytes | None], Unasked | None]


def is_instruction(path: str) -> bool:
    """By its name. Through a link or `--skills`, any other file can be one too."""
    name = os.path.basename(path).upper()
    return ".agents/" in path or name in (n.upper() for n in (*GUIDE_NAMES, "SKILL.md"))


class Instructions(Service):
    """It has none to give until `load` is called."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = root = workspace.root
        self._top = workspace.repository.top if workspace.repository else root
        self._given: set[tuple[object, str]] = set()
        self.problems: list[str] = []
        """For the user: what was passed over."""
        self.guides: list[Guide] = []
        self.skills: list[Skill] = []
        self._judge: Judge | None = None
        self._tell: Callable[[str], None] = self.problems.append

    def load(self, judge: Judge, tell_user: Callable[[str], None]) -> None:
        """`tell_user` hears of what is passed over later, in subfolders."""
        root, self._judge = self._root, judge
        folders = [f for f in reversed((root, *root.parents)) if f.is_relative_to(self._top)]
        # Read once, so that the system message stays the same whatever the run writes.
        self.guides = [guide for folder in folders if (guide := self._guide_in(folder))]
        self.problems += [
            f"Only the first {MAX_CHARACTERS:,} characters of {guide.name} are in the prompt."
            for guide in self.guides
            if guide.is_cut
        ]
        skills = list({skill.name: skill for skill in self._skills()}.values())
        self.skills = skills[:MAX_SKILLS]
        if len(skills) > MAX_SKILLS:
            self.problems.append(f"Only {MAX_SKILLS} of the {len(skills)} skills are offered.")
        self._tell = tell_user

    def new_guides(self, reader: object, paths: Iterable[str]) -> list[Guide]:
        """Those of the subfolders on the way to `paths` that `reader` has not been given."""
        folders: set[str] = set()
        for name in paths:
            parts = (
                os.path.normpath(name[:MAX_PATH_BYTES]).removeprefix(f"{self._root}/").split("/")
            )
            if parts[0] not in ("", ".", "..") and BULKY_FOLDERS.isdisjoint(parts):
                folders.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        guides = []
        for folder in sorted(f for f in folders if (reader, f) not in self._given):
            is_folder = os.path.isdir(f"{self._root}/{folder}")
            if is_folder and (guide := self._guide_in(self._root / folder)):
                self._given.add((reader, folder))
                guides.append(guide)
        return guides

    def _guide_in(self, folder: Path) -> Guide | None:
        for file in (folder / name for name in GUIDE_NAMES):
            if not (
                self._judge and os.path.isfile(file) and (data := self._read(file)) is not None
            ):
                continue
            name = os.path.relpath(file, self._root)
            if found := self._judge(file, data):
                data = found.users_own or b""
                what = f"Your earlier {name} is followed" if data else f"{name} is not followed"
                self._tell(f"{what}: {self._why(found)}")
            if text := self._text(data):
                return Guide(name, text[:MAX_CHARACTERS], len(text) > MAX_CHARACTERS)
        return None

    def _why(self, found: Unasked) -> str:
        cure = "make that link again" if found.path.is_symlink() else "save it again, or touch it"
        return (
            f"run {found.run} wrote {self._shown(found.path)} unasked. "
            f"To have it obeyed, read it over and {cure}."
        )

    def _shown(self, file: Path) -> str:
        return str(file.relative_to(self._root) if self._root in file.parents else file)

    def _read(self, file: Path) -> bytes | None:
        """`None` if a link leads out of the repository, or to secrets."""
        real = Path(os.path.realpath(file))
        with suppress(OSError, ValueError, CommandError):
            if real.is_relative_to(self._root) or self._workspace.skill_folder_of(str(file)):
                return self._workspace.read_bytes(str(file))
            if not (is_secret_name(real.name) or ".git" in real.parts):
                with open_regular(self._top, real) as opened:
                    return opened.read(MAX_READ_BYTES)
        return None

    def _text(self, data: bytes) -> str:
        if (decoded := decode(data)).binary:
            return ""
        return self._workspace.secrets.mask(with_line_ends(decoded.text, "\n").strip())

    def _skills(self) -> Iterator[Skill]:
        """Of two with one name, the later counts."""
        for folder in (self._root / ".agents" / "skills", *self._workspace.skill_folders):
            for file in sorted([*folder.glob("SKILL.md"), *folder.glob("*/SKILL.md")]):
                shown, data = self._shown(file), self._read(file)
                fields = _front_matter(self._text(data or b""))
                description = one_line(fields.get("description", ""), _DESCRIPTION_CHARACTERS)
                if not description:
                    why = "it needs a description in its front matter."
                elif found := self._unasked_in(file, data):
                    why = self._why(found)
                else:
                    name = one_line(fields.get("name") or file.parent.name, 64)
                    yield Skill(name, description, shown)
                    continue
                self.problems.append(f"The skill {shown} is not offered: {why}")

    def _unasked_in(self, skill: Path, data: bytes | None) -> Unasked | None:
        """A skill tells the model to read and run the files beside it, so all but output count."""
        assert self._judge
        if found := self._judge(skill, data):
            return found
        for top, folders, files in os.walk(skill.parent):
            # A skill in a subfolder is judged by itself.
            folders[:] = [
                name
                for name in folders
                if name not in BULKY_FOLDERS and not os.path.exists(f"{top}/{name}/SKILL.md")
            ]
            for name in (*files, *folders):
                found = self._judge(file := Path(top, name), None)
                if found and not _is_output(found, file, skill, self._text(data or b"")):
                    return found
        return None


def _is_output(found: Unasked, file: Path, skill: Path, text: str) -> bool:
    """Whether it is mere data, to which the skill's text does not send the model."""
    if not (found.is_new or file.suffix == ".log") or not _OUTPUT.fullmatch(file.name):
        return False
    if found.path.is_symlink() or file.name in text or f"*{file.suffix}" in text:
        return False
    folders = file.relative_to(skill.parent).parts[:-1]
    return not any(re.search(rf"{re.escape(name)}/(?!\.?[\w-])", text) for name in folders)


def _front_matter(text: str) -> dict[str, str]:
    import yaml

    block = found[1] if (found := _FRONT_MATTER.match(text)) else ""
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        if isinstance(fields := yaml.load(block, yaml.BaseLoader), dict):
            return {key: value for key, value in fields.items() if isinstance(value, str)}
    # Many skills have an unquoted colon in their description, which YAML refuses.
    return dict(re.findall(r"^(name|description): *(.*)", block, re.M))
