"""A repository's own words to an agent: AGENTS.md files and Agent Skills."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.services import Service
from autoagent.core.settings import Option, Settings
from autoagent.core.spelling import real_path
from autoagent.core.text import listed
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.instructions.guides import Guide, Guides, fitted
from autoagent.workspace.instructions.skills import SKILL_FOLDERS, Skill, skills_in
from autoagent.workspace.instructions.sources import (
    GUIDE_NAMES,
    Judge,
    Sources,
    Unasked,
    is_instruction,
)
from autoagent.workspace.instructions.unread import name_unread
from autoagent.workspace.paths import MAX_PATH_BYTES, Workspace

__all__ = ["GUIDE_NAMES", "Guide", "Instructions", "Skill", "Unasked", "is_instruction"]

MAX_OFFERED = 50
MAX_CHARACTERS = 64_000
_START = re.compile(r"\s*[/$]([\w:.-]*\w)(?![\w/-])[:,.]?\s*(.*)", re.S)


class Instructions(Service):
    """It has none to give until `load` is called."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._root, self._granted = workspace, workspace.root, settings.allow_read
        self._sources: Sources | None = None
        self._below: dict[str, tuple[list[Guide], list[Skill]]] = {}
        self.problems: list[str] = []
        """For the user: what was passed over."""
        self.guides: list[Guide] = []
        self.skills: list[Skill] = []
        self.offered: list[Skill] = []
        """The skills that the model is told of."""
        self.has_imports = False

    def load(self, judge: Judge, tell_user: Callable[[str], None]) -> None:
        """`tell_user` hears of what is passed over later, as in subfolders."""
        root = self._root
        self._sources = sources = Sources(self._workspace, self._granted, judge, self._note)
        folders = [f for f in reversed((root, *root.parents)) if f.is_relative_to(sources.top)]
        # Read once, so that the system message stays the same whatever the run writes.
        self.guides = self._guides_in(sources, folders)
        places = [folder / name for folder in folders for name in SKILL_FOLDERS]
        self.skills = skills_in(sources, [*places, *self._workspace.skill_folders])
        self.offered = self._to_offer(sources, self.skills)
        for file in (Path(unescape_name(skill.file)) for skill in self.skills):
            if file.is_absolute():
                has_folder = file.name.upper() == "SKILL.MD" and file.parent not in root.parents
                self._workspace.skills_outside.append(file.parent if has_folder else file)
        for folder in folders:
            self._name_unread(sources, folder)
        sources.tell = tell_user

    def _note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def _name_unread(
        self,
        sources: Sources,
        folder: Path,
        guides: Sequence[Guide] = (),
        skills: Sequence[Skill] = (),
    ) -> None:
        texts = {guide.text.strip() for guide in (*self.guides, *guides)}
        name_unread(sources, folder, texts | {skill.source for skill in (*self.skills, *skills)})

    def _guides_in(self, sources: Sources, folders: Sequence[Path]) -> list[Guide]:
        guides = Guides(sources, self.guides)
        for folder in folders:
            guides.add_folder(folder)
        self.has_imports |= bool(guides.imports)
        return guides.found

    def _to_offer(self, sources: Sources, skills: Sequence[Skill]) -> list[Skill]:
        """The later ones are nearer to the work, or were named by the user."""
        skills = [skill for skill in skills if skill.for_model]
        if names := [skill.name for skill in skills[:-MAX_OFFERED]]:
            sources.tell(
                f"The model is told of {MAX_OFFERED} skills at most, so not of "
                f"{listed(names, MAX_OFFERED)}. Start one of those with /NAME."
            )
        return skills[-MAX_OFFERED:]

    def fitting(self, guides: Sequence[Guide], context_tokens: int) -> list[Guide]:
        """Cut to a character for each token of the window, which is about a quarter of it."""
        room = min(context_tokens, MAX_CHARACTERS)
        shown = fitted(guides, room)
        for guide in shown:
            if guide.is_cut and self._sources:
                is_window = room < MAX_CHARACTERS and sum(len(g.text) for g in guides) > room
                cure = f", or raise {Option('context_tokens')}" if is_window else ""
                self._sources.tell(
                    f"Only the first {len(guide.text):,} characters of {guide.name} fit in the "
                    f"prompt. Shorten it{cure}."
                )
        return shown

    def on_the_way_to(self, paths: Iterable[str]) -> dict[str, tuple[list[Guide], list[Skill]]]:
        """By subfolder, the outermost first: its guides, and the skills to offer there."""
        folders: set[str] = set()
        for name in paths:
            path = os.path.normpath(name[:MAX_PATH_BYTES]).removeprefix(f"{self._root}/")
            parts = path.split("/")
            if parts[0] not in ("", ".", "..") and BULKY_FOLDERS.isdisjoint(parts):
                folders.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        for name in sorted(folders - self._below.keys()):
            if (sources := self._sources) and os.path.isdir(folder := self._root / name):
                guides = self._guides_in(sources, [folder])
                skills = skills_in(sources, (folder / place for place in SKILL_FOLDERS))
                self._name_unread(sources, folder, guides, skills)
                skills = self._to_offer(sources, [s for s in skills if s not in self.skills])
                if guides or skills:
                    self._below[name] = guides, skills
        return {name: self._below[name] for name in sorted(folders) if name in self._below}

    def opened(self, paths: Iterable[str]) -> list[Skill]:
        """Of the skills that the model may start, those whose files these are."""
        below = (skill for _, skills in list(self._below.values()) for skill in skills)
        if not (skills := [skill for skill in (*self.skills, *below) if skill.for_model]):
            return []
        names = (unescape_name(path) for path in paths if path.lower().endswith(".md"))
        files = {real_path(self._root / name) for name in names if "\0" not in name}
        return [skill for skill in skills if self._root / unescape_name(skill.file) in files]

    def called_by(self, message: str) -> tuple[Skill, str] | None:
        """The skill that a message starts with, as `/name` or `$name`, and the words after it."""
        if found := _START.match(message):
            for skill in self.skills:
                if skill.command == found[1].casefold():
                    return skill, found[2].strip()
        return None
