"""Agent Skills: finding them, and who may start each."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoagent.core.decoding import escape_name
from autoagent.core.settings import Option
from autoagent.core.spelling import real_path
from autoagent.core.text import one_line
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.instructions.sources import Sources, Unasked, UnfitError

SKILL_FOLDERS = (".claude/skills", ".agents/skills")
MAX_DEPTH, MAX_FOLDERS = 6, 2_000
_DESCRIPTION_CHARACTERS, _FRONT_MATTER_CHARACTERS = 1_024, 20_000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*$", re.S | re.M)
_ONLY_WHEN_ASKED = re.compile(
    r"^[^#\n]*\ballow_implicit_invocation[\"']?\s*:\s*[\"']?(?:false|no|off)\b", re.M | re.I
)
_ARGUMENTS = re.compile(r"\$ARGUMENTS(?:\[(\d{1,3})\]|\b)")
_WORD = re.compile(r"""(["'])(.+?)\1(?!\S)|\S+""")
# Any other kind of file may be code, or tell a program what code to load.
_OUTPUT = re.compile(
    r"(?!package|requirements|constraints|readme|cmake|.*config).*"
    r"\.(log|out|tmp|txt|[ct]sv|jsonl?|db|sqlite3?|html|pdf|docx|xlsx|pptx|png|jpe?g|gif|svg)",
    re.I,
)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    file: str
    """As `read_file` takes it."""
    source: str
    """The file as it was when it was found to be the user's."""
    body: str
    """That, without the front matter."""
    for_model: bool = True
    for_user: bool = True

    @property
    def command(self) -> str:
        """What the user types after the slash."""
        return self.name.casefold().replace(" ", "-")

    def text(self, arguments: str = "") -> str:
        """Its instructions, for the words that the user put after its name."""
        words = {n: word[2] or word[0] for n, word in enumerate(_WORD.finditer(arguments))}
        return _ARGUMENTS.sub(lambda m: words.get(int(m[1]), "") if m[1] else arguments, self.body)


def skills_in(sources: Sources, folders: Iterable[Path]) -> list[Skill]:
    """Of two with one name, the later counts."""
    skills: dict[str, Skill] = {}
    for folder in filter(os.path.lexists, folders):
        # Links in a folder that the user named may lead anywhere. A repository's may not.
        is_users = not folder.is_relative_to(sources.top)
        for file in _files_in(sources, folder, is_users):
            try:
                skill = _skill(sources, file, [folder, real_path(file.parent)] if is_users else [])
            except UnfitError as why:
                sources.tell(f"The skill {sources.shown(file)} is not offered: {why}")
                continue
            if (other := skills.get(skill.name)) and other.body != skill.body:
                sources.tell(f"The skill {other.file} is not offered: {skill.file} has its name.")
            skills[skill.name] = skill
    return list(skills.values())


def _files_in(sources: Sources, top: Path, is_users: bool) -> Iterator[Path]:
    waiting, seen = deque([(top, 0, False)]), set[Path]()
    while waiting:
        folder, depth, is_in_skill = waiting.popleft()
        if (real := real_path(folder)) in seen or (is_in_skill and depth > MAX_DEPTH):
            continue
        if len(seen) == MAX_FOLDERS or depth > MAX_DEPTH:
            limit = f"{MAX_FOLDERS:,} folders, {MAX_DEPTH} deep"
            sources.tell(f"The search for skills in {sources.shown(top)} stopped at {limit}.")
            return
        seen.add(real)
        try:
            if not (is_users or real.is_relative_to(sources.top)):
                if any(map(real.is_relative_to, sources.workspace.skill_folders)):
                    continue  # It is found there.
                cure = Option("skills", escape_name(str(real)))
                raise UnfitError(f"it leads out of the repository. To use it, give {cure}")
            names = sorted(os.listdir(folder))
        except (OSError, UnfitError) as error:
            why = f"it cannot be read ({error.strerror})." if isinstance(error, OSError) else error
            sources.tell(f"No skill in {sources.shown(folder)} is offered: {why}")
            continue
        is_in_skill |= "SKILL.MD" in map(str.upper, names)
        for path in (folder / name for name in names):
            if path.name.upper() == "SKILL.MD":
                yield path
            elif os.path.isdir(path) or not os.path.exists(path):
                if path.name not in BULKY_FOLDERS or os.path.lexists(path / "SKILL.md"):
                    waiting.append((path, depth + 1, is_in_skill))
            elif not is_in_skill and _is_misnamed(sources, path, [top] if is_users else []):
                move = f"move it to {escape_name(path.stem)}/SKILL.md there"
                sources.tell(f"The skill {sources.shown(path)} is not offered: {move}.")


def _is_misnamed(sources: Sources, file: Path, also_in: list[Path]) -> bool:
    with suppress(UnfitError):
        if file.suffix == ".md":
            text = sources.text(sources.read(file, also_in))[:_FRONT_MATTER_CHARACTERS]
            return bool((front := _FRONT_MATTER.match(text)) and "description:" in front[1])
    return False


def _skill(sources: Sources, file: Path, also_in: list[Path]) -> Skill:
    text = sources.text(data := sources.read(file, also_in))
    front = _FRONT_MATTER.match(text[:_FRONT_MATTER_CHARACTERS])
    fields = _fields(front[1]) if front else {}
    if not (front and fields.get("description", "").strip()):
        raise UnfitError("it needs a description in its front matter.")
    if found := sources.judge(file, data) or _unasked_beside(sources, file, text):
        raise UnfitError(sources.why(found))
    for_model = not _flag(fields.get("disable-model-invocation"), default=False)
    if os.path.lexists(policy := file.parent / "agents" / "openai.yaml"):
        for_model &= not _ONLY_WHEN_ASKED.search(sources.text(sources.read(policy, also_in)))
    for_user = _flag(fields.get("user-invocable"), default=True)
    if not (for_model or for_user):
        raise UnfitError("its settings let neither you nor the model start it.")
    return Skill(
        one_line(fields.get("name") or escape_name(file.parent.name), 64),
        one_line(fields["description"], _DESCRIPTION_CHARACTERS),
        sources.shown(real_path(file)),
        text.strip(),
        text[front.end() :].strip(),
        for_model,
        for_user,
    )


def _flag(value: str | None, *, default: bool) -> bool:
    word = (value or "").partition("#")[0].strip(" \t\"'").lower()
    return word not in ("false", "no", "off", "0") if word else default


def _fields(block: str) -> dict[str, str]:
    import yaml

    with suppress(yaml.YAMLError, RecursionError, ValueError):
        if isinstance(fields := yaml.load(block, yaml.BaseLoader), dict):
            return {key: value for key, value in fields.items() if isinstance(value, str)}
    # Many skills have an unquoted colon in their description, which YAML refuses.
    return dict(re.findall(r"^([\w-]+): *(?:[>|][-+]?$)?(.*(?:\n[ \t].*)*)", block, re.M))


def _unasked_beside(sources: Sources, skill: Path, text: str) -> Unasked | None:
    """A skill tells the model to read and run the files beside it, so all but output count."""
    for top, folders, files in os.walk(skill.parent):
        # A skill in a subfolder is judged by itself.
        folders[:] = [
            name
            for name in folders
            if name not in BULKY_FOLDERS and not os.path.exists(f"{top}/{name}/SKILL.md")
        ]
        for name in (*files, *folders):
            found = sources.judge(file := Path(top, name), None)
            if found and not _is_output(found, file, skill, text):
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
