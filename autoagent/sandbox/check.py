"""The user's `--check`: a shell command that decides whether the work is done."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from autoagent.core.errors import CommandError, UsageError
from autoagent.core.relocation import Relocation, mention_of
from autoagent.core.services import Service
from autoagent.core.settings import Option, Settings
from autoagent.core.text import clip_middle
from autoagent.sandbox import limits
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.process import Checkpoint, Result

OUTPUT_CHARACTERS = 8_000
_TRIAL_SECONDS = 2
_ASSIGNMENT = re.compile(r"\w+=.*", re.S)
_COMPLAINT = re.compile(r"not found|No such file|Permission denied|cannot open|can't open")
_NOT_FOUND = re.compile(r"([\w.+-]+)['’]?: (?:command not found|not found|No such file)")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.])/[^\s:'\"‘’]+")
_UNKNOWN_TO_SHELL = re.compile(r"^/\S*sh: (?:line )?\d+: ([\w.+-]+): (?:command )?not found", re.M)


class Check(Service):
    def __init__(self, settings: Settings, sandbox: Sandbox) -> None:
        self._given = line = settings.check or ""
        self._line = _in_copy(line, sandbox.relocation) if sandbox.relocation else line
        """With paths as they are outside the sandbox."""
        self.trial: Result | None = None
        """How `preflight` saw it end, in a workspace that it could not write to."""
        self._may_install = "install_package" in settings.allow or not settings.continuous
        self._sandbox = sandbox
        self._seconds = (
            settings.check_minutes * 60 if settings.check_minutes else limits.CHECK_SECONDS
        )

    def run(self, checkpoint: Checkpoint) -> tuple[bool, str]:
        """Whether the check passes, and what it printed."""
        try:
            result = self.run_line(self._given, self._seconds, checkpoint)
        except CommandError as error:
            return False, str(error)
        output = clip_middle(result.output.rstrip(), OUTPUT_CHARACTERS)
        if result.failure:
            more = " --check-minutes sets the time." * (result.exit_code is None)
            return False, f"{output}\nThe check {result.failure}.{more}".lstrip()
        return True, output

    def run_line(self, line: str, seconds: float, checkpoint: Checkpoint) -> Result:
        """Run a command line as the check is run. Raises `CommandError` if it cannot start."""
        return self._sandbox.run(self._argv(line), min(seconds, self._seconds), checkpoint)

    def _argv(self, line: str) -> list[str]:
        moved = self._sandbox.relocation
        return self._sandbox.shell(
            _in_copy(line, moved) if moved and not moved.at_own_path else line
        )

    def preflight(self) -> None:
        """Raise `UsageError` if the check could never pass, for want of a program or a path."""
        if not self._line or self._sandbox.method is None:
            return
        before = ""
        for word, is_program in _words(self._line):
            if before in (">", ">>", "&>"):
                self._require_writable(word)
            elif is_program and "/" not in word:
                self._require(self._program(word))
            else:
                self._require(self._path(word))
            before = word
        self._try()

    def _try(self) -> None:
        """A script or a Makefile names programs that the command line does not."""
        argv = self._argv(self._given)
        try:
            trial = self._sandbox.run(argv, _TRIAL_SECONDS, lambda: None, read_only=True)
        except CommandError as error:
            raise UsageError(f"The check cannot start. {error}") from error
        self.trial = trial
        if not trial.failure:
            return
        for line in filter(_COMPLAINT.search, trial.output.splitlines()[:200]):
            named = [*map(self._program, _NOT_FOUND.findall(line))]
            named += map(Path, _ABSOLUTE_PATH.findall(line))
            for path in named:
                # Programs only: a script that the agent wrote must not talk the user out of a key.
                if path and os.path.isfile(path) and os.access(path, os.X_OK):
                    self._require(path)
        if trial.exit_code == 2 and re.search(r": -c: line \d+: ", trial.output):
            raise UsageError(f"The check is not a valid shell command: {trial.output.strip()}")
        unknown = _UNKNOWN_TO_SHELL.search(trial.output)
        may_appear = self._may_install or re.search(r"activate|PATH=", self._line)
        if unknown and not may_appear and trial.exit_code == 127:
            raise UsageError(
                f'The check cannot start: there is no program "{unknown[1]}". '
                "Install it, or give its path in ",
                Option("check"),
            )

    def names(self, paths: Iterable[str], *, folders: bool = True) -> list[str]:
        """Those workspace-relative paths that the check names: itself, by folder or by glob."""
        patterns = set()
        folder = self._sandbox.root
        words = [word for word, _ in _words(self._line, nested=True)]
        for before, word in zip(["", *words], words, strict=False):
            if before == "cd":
                folder /= word
                continue
            path = Path(os.path.normpath(folder / word.split("::")[0]))
            module = folder / f"{word.replace('.', '/')}.py"  # As in `python -m tests.test_a`.
            # "." names everything, and so nothing in particular.
            for named in (path, module):
                if self._sandbox.root in named.parents:
                    patterns.add(named.relative_to(self._sandbox.root).parts)
        return [
            path
            for path in paths
            if any(
                _is_under(parts := PurePosixPath(path).parts, pattern)
                and (folders or not _is_under(parts[:-1], pattern))
                for pattern in patterns
            )
        ]

    def _program(self, name: str) -> Path | None:
        """The program that the sandbox would run, else the one that the user's shell would."""
        for confined in (True, False):
            if found := shutil.which(name, path=self._sandbox.search_path(confined=confined)):
                return Path(found)
        return None

    def _path(self, word: str) -> Path | None:
        word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(self._sandbox.user_home), word)
        path = Path(os.path.normpath(self._sandbox.root / word))
        # The sandbox has its own /dev and /proc; "/home" and ".." are more often text than paths.
        is_own = path.parts[1:2] in (("dev",), ("proc",))
        is_vague = len(path.parts) <= 2 or not word.strip("/.")
        return None if is_own or is_vague or not os.path.exists(path) else path

    def _require_writable(self, word: str) -> None:
        places = [self._sandbox.root, Path("/dev"), *self._sandbox.grants.writes]
        places += [Path("/tmp")] if self._sandbox.method == "bubblewrap" else []
        if word.startswith("/") and not any(Path(word).is_relative_to(p) for p in places):
            raise UsageError(
                f"The check cannot write {word} in the sandbox. Use a file in $TMPDIR instead."
            )

    def _require(self, path: Path | None) -> None:
        if path is None:
            return
        needed = [path.parent.resolve() / path.name, path.resolve(), *_interpreter_of(path)]
        hidden = [
            p for p in needed if not self._sandbox.can_read(p.parent if p.is_symlink() else p)
        ]
        if hidden:
            folders = dict.fromkeys(map(self._folder_to_allow, hidden))
            cures = [part for f in folders for part in (" ", Option("allow_read", str(f)))]
            raise UsageError(
                f"The check cannot start: it needs {hidden[0]}, which the sandbox hides. Add",
                *cures,
                ".",
            )

    def _folder_to_allow(self, path: Path) -> Path:
        """A toolchain's whole folder, but never one as wide as the home folder."""
        home = self._sandbox.user_home
        too_wide = {home, home / ".local", *home.parents, *self._sandbox.root.parents}
        choices = [path] if path.is_dir() else [path.parent, path]
        if path.parent.name in ("bin", "shims"):
            choices.insert(0, path.parents[1])
        return next((choice for choice in choices if choice not in too_wide), path)


def _in_copy(line: str, moved: Relocation) -> str:
    """A check that names the user's folder means the work, which is in the copy."""
    spellings = (str(moved.original), re.sub(r"[^\w/.-]", r"\\\g<0>", str(moved.original)))

    def path(found: re.Match[str]) -> str:
        try:
            shlex.split(line[: found.start()])
        except ValueError:  # It stands in quotes already.
            return str(moved.copy)
        return shlex.quote(str(moved.copy))

    return re.sub("|".join(map(mention_of, spellings)), path, line)


def _words(line: str, nested: bool = False) -> Iterator[tuple[str, bool]]:
    """The words of a command line, each with whether it stands where a program does.

    With `nested`, also the words inside quoted code, as in `python -c "open('a.txt')"`.
    """
    lexer = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = line.split()
    is_program = True
    for word in words:
        if word and not word.strip(";&|("):
            is_program = True
        elif not (is_program and _ASSIGNMENT.fullmatch(word)):
            yield word.partition("=")[2] if word.startswith("-") else word, is_program
            is_program = False
            if nested and re.search(r"[\s'\"]", word):
                yield from (
                    (part, False) for part in re.findall(r"[\w./*?-]+", word) if part != "*"
                )


def _interpreter_of(script: Path) -> list[Path]:
    if not os.path.isfile(script) or not os.access(script, os.X_OK | os.R_OK):
        return []
    with script.open("rb") as file:
        shebang = re.match(rb"#!\s*(/[^\s\0]+)", file.read(256))
    program = Path(os.fsdecode(shebang[1])) if shebang else None
    return [program.resolve()] if program and os.path.exists(program) else []


def _is_under(path: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Whether the pattern matches the path or a folder above it."""
    if not pattern or not path:
        return not pattern
    if pattern[0] == "**":
        return any(_is_under(path[skip:], pattern[1:]) for skip in range(len(path)))
    matches = path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])
    return matches and _is_under(path[1:], pattern[1:])
