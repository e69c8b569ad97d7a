"""Naming the instructions that only one other agent reads, since the user may count on them."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autoagent.core.settings import Option
from autoagent.workspace.instructions.sources import Sources, UnfitError

_RULES = (
    *(".claude/rules", ".cursor/rules", ".cursorrules", ".windsurf/rules", ".windsurfrules"),
    *(".clinerules", ".github/copilot-instructions.md", ".github/instructions"),
    *("AGENT.md", "agents.md", "Agents.md", "claude.md", "Claude.md"),
)
_COMMANDS = (".claude/commands", ".cursor/commands", ".gemini/commands", ".github/prompts")
_SKILLS = (".codex/skills", ".cursor/skills", ".gemini/skills", ".github/skills")
_MOST_FOLDERS = _MOST_FILES = 100


def name_unread(sources: Sources, folder: Path, known: Collection[str]) -> None:
    """`known` are the texts that were read. A link to one, or a copy, loses nothing."""

    def is_known(file: Path) -> bool:
        with suppress(UnfitError):
            return not (text := sources.text(sources.read(file)).strip()) or text in known
        return False

    for places, endings, cure in (
        (_RULES, (".md", ".mdc"), "To use one, add @ITS_PATH to your AGENTS.md or CLAUDE.md."),
        (_COMMANDS, (".md", ".toml"), "To use one, move it to .agents/skills/NAME/SKILL.md."),
        (_SKILLS, ("SKILL.md",), f"To use those skills, give {Option('skills', 'FOLDER')}."),
    ):
        if unread := [
            sources.shown(place)
            for place in (folder / name for name in places)
            if not all(map(is_known, islice(_files_at(place, endings), _MOST_FILES)))
        ]:
            sources.tell(f"Not read, as only other agents look there: {', '.join(unread)}. {cure}")


def _files_at(place: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    if os.path.isfile(place):
        yield place
    for top, _, names in islice(os.walk(place), _MOST_FOLDERS):
        yield from (Path(top, name) for name in names if name.endswith(endings))
