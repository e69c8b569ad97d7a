"""Which files may instruct the model: the user's own, in the repository, and no secrets."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from autoagent.core.credentials import is_credentials_file
from autoagent.core.decoding import decode, escape_name
from autoagent.core.settings import Option
from autoagent.core.spelling import real_path
from autoagent.workspace.disk import BULKY_FOLDERS, CACHE_FOLDERS, open_regular
from autoagent.workspace.git import ignored
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name
from autoagent.workspace.textfiles import with_line_ends

GUIDE_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md", "CLAUDE.local.md")
MAX_BYTES = 1_000_000
_NEVER = CACHE_FOLDERS | {".git", ".hg", ".svn"}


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


class UnfitError(Exception):
    """The file cannot be used. The message says why, to follow a colon."""


def is_instruction(path: str) -> bool:
    """By its name. Through an import, a link or `--skills`, any other file can be one too."""
    name = os.path.basename(path).upper()
    is_skills = ".agents/" in path or ".claude/skills" in path
    return is_skills or name in (n.upper() for n in (*GUIDE_NAMES, "SKILL.md", "openai.yaml"))


class Sources:
    def __init__(
        self,
        workspace: Workspace,
        granted: Sequence[str],
        judge: Judge,
        tell: Callable[[str], None],
    ) -> None:
        self.workspace, self.root, self.judge, self.tell = workspace, workspace.root, judge, tell
        self.top = workspace.repository.top if workspace.repository else workspace.root
        self._granted = {real_path(os.path.expanduser(path)) for path in granted}

    def shown(self, file: Path) -> str:
        return escape_name(str(file.relative_to(self.root) if self.root in file.parents else file))

    def read(self, file: Path, also_in: Sequence[Path] = ()) -> bytes:
        """`also_in` are folders outside the repository to which it may lead."""
        real = real_path(file)
        top = next((top for top in (self.top, *also_in) if real.is_relative_to(top)), None)
        self._refuse_private(file, real, top or real.parent)
        # Only a grant of the very file counts: a repository must not pick from a granted folder.
        if top is None and real not in self._granted:
            cure = Option("allow_read", escape_name(str(real)))
            raise UnfitError(f"it leads out of the repository. To use it, give {cure}")
        try:
            with open_regular(top or real.parent, real) as opened:
                data = opened.read(MAX_BYTES + 1)
        except FileNotFoundError:
            why = "it is a link to nothing." if file.is_symlink() else "there is no such file."
            raise UnfitError(why) from None
        except OSError as error:
            raise UnfitError(f"it cannot be read ({error.strerror}).") from None
        if len(data) > MAX_BYTES:
            raise UnfitError(f"it is over {MAX_BYTES:,} bytes.")
        return data

    def _refuse_private(self, file: Path, real: Path, top: Path) -> None:
        if os.path.isdir(real):
            raise UnfitError("it is a folder.")
        names = (file.name.lower(), real.name.lower())
        is_secret = any(is_secret_name(n) or is_credentials_file(n) for n in names)
        if (is_secret and real.suffix != ".md") or self.workspace.secret_files.hides(real):
            raise UnfitError("it may hold secrets.")
        inner = real.relative_to(top)
        # Who wrote a file there is not recorded, unless its name marks it as instructions.
        closed = _NEVER if is_instruction(str(inner)) else BULKY_FOLDERS
        if folder := next((part for part in inner.parts if part.lower() in closed), None):
            raise UnfitError(f"it lies in {folder}.")
        is_usual = real.suffix == ".md" or is_instruction(str(inner))
        is_in_git = top == self.top and self.workspace.repository
        if is_in_git and not is_usual and ignored(top, [str(inner)]):
            raise UnfitError("git ignores it and it is not Markdown, so it may hold secrets.")

    def text(self, data: bytes) -> str:
        if (decoded := decode(data)).binary:
            raise UnfitError("it is not text.")
        return self.workspace.secrets.mask(with_line_ends(decoded.text, "\n").rstrip())

    def why(self, found: Unasked) -> str:
        cure = "make that link again" if found.path.is_symlink() else "save it again, or touch it"
        return (
            f"run {found.run} wrote {self.shown(found.path)} unasked. "
            f"To have it obeyed, read it over and {cure}."
        )
