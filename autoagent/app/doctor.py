"""What `doctor` finds. Each check uses the part that a run would use, and leaves nothing behind."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from autoagent.app.assembly import make_workspace
from autoagent.app.model_check import try_fallbacks, try_model
from autoagent.commands.catalog import builtin_commands
from autoagent.config.autogpt import advice
from autoagent.config.plugins import own_commands
from autoagent.config.sources import home_of, load_environment
from autoagent.config.variables import VARIABLES
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.extras import install_hint
from autoagent.core.home import Home
from autoagent.core.secrets import REDACTED, SECRET_NAME
from autoagent.core.services import Services
from autoagent.core.settings import SETTINGS, Option, Settings
from autoagent.core.text import count_of, one_line
from autoagent.documents.scans import ocr_problem
from autoagent.journal.runs import run_folders
from autoagent.memory import Memories
from autoagent.sandbox.advice import HIDDEN_FOLDER_CURE
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.process import Timer
from autoagent.web.browser import browser_problem
from autoagent.web.search import Searcher, search_backend

Status = Literal["ok", "note", "failed"]
_Verdict = tuple[Status, str]
_LOW_DISK_BYTES = 200_000_000
_TRIAL_SECONDS = 30
_PYTHON_TRIAL = "import multiprocessing, sqlite3, ssl; multiprocessing.Lock()"
_GIT_TRIAL = """
cd "$TMPDIR"; "$0" init -q trial; cd trial
"$0" -c user.name=trial -c user.email=trial@localhost commit -q --allow-empty -m trial
"""
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=\w\?)\w+=[^\s\"]+")


@dataclass(frozen=True)
class Setting:
    name: str
    value: str
    source: str


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str
    """Unless all is well, it ends with the cure."""


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._workspace = settings, Path(settings.workspace)
        self._warnings: list[str] = []
        self._unreadable: AutoagentError | None = None
        try:
            self._environment = load_environment(self._warnings.append)
        except AutoagentError as error:
            self._environment, self._unreadable = Environment(os.environ), error
        self._home = home_of(self._environment)

    def settings(self) -> Iterator[Setting]:
        """Every setting that is set, with where it came from."""
        fields = {setting.variables: field for field, setting in SETTINGS.items()}
        for names in VARIABLES:
            name, source = self._environment.origin(*names) or ("", "")
            if names in fields and (given := getattr(self._settings, fields[names])):
                source = "a flag" + f", over {name}" * bool(name)
                yield Setting(str(Option(fields[names])), self._hidden(str(given)), source)
            elif value := self._environment.get(*names):
                shown = REDACTED if SECRET_NAME.search(name) else self._hidden(value)
                yield Setting(name, shown, source)

    def findings(self) -> Iterator[Finding]:
        checks: dict[str, Callable[[], _Verdict]] = {
            "settings": self._dotenv,
            "state": self._state,
            "workspace": self._workspace_folder,
            "model": self._model,
            **({"fallbacks": self._fallbacks} if self._settings.fallback_models else {}),
            "sandbox": self._sandbox,
            "search": self._search,
            "memory": self._memory,
            "plugins": self._plugins,
            "browser": _browser,
            "mcp": lambda: _extra("mcp", "mcp", "--mcp"),
            "cluster": lambda: _extra("cluster", "distributed", "batch"),
            "ocr": _ocr,
        }
        for name, check in checks.items():
            try:
                status, detail = check()
            except (AutoagentError, CommandError, OSError) as error:
                status, detail = "failed", str(error)
            yield Finding(name, status, self._hidden(detail))

    def _hidden(self, text: str) -> str:
        # A server may repeat a key that is too short or plain for `redact` to know it.
        for names in VARIABLES:
            if SECRET_NAME.search(names[0]) and (key := self._environment.get(*names)):
                text = re.sub(rf"(?<![\w/-]){re.escape(key)}(?![\w/-])", REDACTED, text)
        return _URL_SECRETS.sub(REDACTED, self._environment.redact(text))

    def _model(self) -> _Verdict:
        self._environment.refuse_unknown_servers(vars(self._settings))
        return try_model(self._settings, self._environment, self._home)

    def _fallbacks(self) -> _Verdict:
        self._environment.refuse_unknown_servers(vars(self._settings))
        return try_fallbacks(self._settings, self._environment, self._home)

    def _dotenv(self) -> _Verdict:
        if self._unreadable:
            raise self._unreadable
        if notes := self._warnings + advice(self._settings, self._environment):
            return "note", "\n".join(notes)
        path = self._environment.dotenv_path
        if path is None:
            return "ok", "There is no .env in this folder."
        return "ok", f"Read {path}{'' if self._environment.distrust else ', which you trust'}."

    def _state(self) -> _Verdict:
        root = self._home.folder()
        try:
            with tempfile.TemporaryFile(dir=root, buffering=0) as trial:
                trial.write(b"trial")
        except OSError as error:
            return "failed", f"Cannot write in {root}: {error.strerror}. Set AUTOAGENT_HOME."
        free, runs = shutil.disk_usage(root).free, count_of(len(run_folders(self._home)), "run")
        about = f"{root} holds {runs}, with {free / 1e9:,.1f} GB free."
        if free < _LOW_DISK_BYTES:
            return "note", f"{about} Make room, as with: autoagent delete --older-than 30"
        return "ok", about

    def _workspace_folder(self) -> _Verdict:
        if os.path.lexists(self._workspace):
            make_workspace(self._workspace, self._home)
            return "ok", f"{self._workspace} can be written."
        parent = next(folder for folder in self._workspace.parents if os.path.exists(folder))
        if parent.is_dir() and os.access(parent, os.W_OK | os.X_OK):
            return "ok", f"{self._workspace} will be made by the first run."
        return "failed", f"Cannot make {self._workspace} in {parent}. Choose another with -w."

    def _sandbox(self) -> _Verdict:
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as empty:
            workspace = self._workspace if os.path.isdir(self._workspace) else empty
            settings = replace(self._settings, workspace=str(workspace))
            with closing(Services(settings, self._environment, Home(Path(home)))) as services:
                sandbox = services.get(Sandbox)
                if sandbox.method:
                    return _try_tools(sandbox)
                return "failed", f"With -c, code cannot be run. {sandbox.why_unconfined}"

    def _search(self) -> _Verdict:
        if (backend := search_backend(self._environment)) != "SearXNG":
            return "ok", f"Searches go to {backend}. It was not asked."
        try:
            with closing(Services(self._settings, self._environment)) as services:
                hits = services.get(Searcher).search("weather", lambda: None)
        except CommandError as error:
            return "failed", f"{error} Mend SearXNG or SEARXNG_URL, or unset that to use ddgs."
        return "ok", f"SearXNG answered a trial search with {count_of(len(hits), 'result')}."

    def _memory(self) -> _Verdict:
        count = 0
        if (self._home.root / "workspaces" / Home.key_of(self._workspace)).exists():
            with closing(Memories(self._settings, self._home, self._environment)) as memories:
                count = len(memories.store.digests())
        about = f"This workspace has {count:,} stored."
        if missing := [n for n in ("onnxruntime", "tokenizers") if not find_spec(n)]:
            return "note", f"{about} To search by meaning too: pip install {' '.join(missing)}"
        return "ok", f"{about} The packages for search by meaning are installed."

    def _plugins(self) -> _Verdict:
        skipped: list[str] = []
        own = own_commands(self._settings, (), builtin_commands(), self._home, skipped.append)
        names = ", ".join(command.name for command in own) or "no commands"
        return "note" if skipped else "ok", " ".join([f"Installed plugins add {names}.", *skipped])


def _try_tools(sandbox: Sandbox) -> _Verdict:
    """Does what code does every day. The workspace is read-only meanwhile, and is not looked at."""
    trials = {"Python": [str(sandbox.python), "-I", "-B", "-c", _PYTHON_TRIAL]}
    if sandbox.git:
        trials["git"] = ["/bin/sh", "-ec", _GIT_TRIAL, sandbox.git]
    about = f"Code is confined by {sandbox.method}"
    for name, argv in trials.items():
        result = sandbox.start(argv, read_only=True).finish(Timer(_TRIAL_SECONDS, lambda: None))
        if result.failure:
            said = one_line(result.output.strip().rpartition("\n")[2], 300) or result.failure
            return "failed", f"{about}, but {name} fails there: {said} {HIDDEN_FOLDER_CURE}"
    return "ok", f"{about}. Tried there: {' and '.join(trials)}."


def _browser() -> _Verdict:
    if problem := browser_problem():
        return "note", f"Pages that need JavaScript cannot be read: {problem}."
    return "ok", "Installed, for pages that need JavaScript."


def _ocr() -> _Verdict:
    if problem := ocr_problem():
        return "note", f"Only a model that can see can read scans. {problem}"
    return "ok", "Installed, for scans and pictures."


def _extra(name: str, module: str, purpose: str) -> _Verdict:
    if find_spec(module):
        return "ok", f"Installed, for {purpose}."
    return "note", f"Needed only for {purpose}. {install_hint(name)}"
