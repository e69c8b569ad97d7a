"""Installing wheels into the workspace's environment, without running any of their code here.

Our pip fetches the wheels, with the user's settings for indexes. They are then installed inside
the sandbox, as starting the environment's Python runs what earlier packages left there.
"""

import re
import sys
import tempfile
import threading
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.services import Service
from autoagent.core.text import clip_middle, one_line
from autoagent.sandbox import limits
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.process import Checkpoint, Result

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_VERSION = r" *(?:[=!~<>]=|[<>]) *[0-9][A-Za-z0-9.*+!]*"
_REQUIREMENT = re.compile(rf"{_NAME}(?:\[{_NAME}(?:, ?{_NAME})*\])?(?:{_VERSION}(?:,{_VERSION})*)?")
# pip takes a name with one of these endings for a file.
_ARCHIVE = re.compile(r"\.(whl|zip|tar|t[bgxl]z|gz|bz2|xz|lz|lzma)(\[.*)?$", re.I)
_LONGEST_REQUIREMENT = 200
_PIP = ("-I", "-m", "pip", "--disable-pip-version-check", "--no-input")
_PIP_SETTINGS = re.compile(
    r"PIP_|XDG_|SSL_CERT_|(HOME|.*PATH|NETRC|LANG|.*_PROXY|.*_BUNDLE)$", re.I
)


class Packages(Service):
    def __init__(self, sandbox: Sandbox, environment: Environment) -> None:
        self._sandbox = sandbox
        self._variables = {k: v for k, v in environment.shell.items() if _PIP_SETTINGS.match(k)}
        self._lock = threading.Lock()

    def install(self, requirement: str, checkpoint: Checkpoint) -> str:
        requirement = requirement.strip()
        is_plain = len(requirement) <= _LONGEST_REQUIREMENT and _REQUIREMENT.fullmatch(requirement)
        if not is_plain or _ARCHIVE.search(requirement):
            raise CommandError(
                f'"{one_line(requirement, 80)}" is not a package name. Give one name, such as '
                '"tabulate" or "tabulate>=0.9": no option, URL or path.'
            )
        environment = self._sandbox.python.parents[1]
        with self._lock, tempfile.TemporaryDirectory(prefix="autoagent-") as folder:
            wheels = Path(folder).resolve()
            _check(self._download(requirement, wheels, checkpoint), requirement)
            install = ["install", "--isolated", "--no-index", "--only-binary=:all:"]
            install += ["--no-cache-dir", "--find-links", str(wheels), "--", requirement]
            result = self._sandbox.run(
                [str(self._sandbox.python), *_PIP, *install],
                limits.INSTALL_SECONDS,
                checkpoint,
                read_only=True,
                also_writes=[environment, wheels],
            )
        _check(result, requirement)
        if installed := re.search(r"^Successfully installed (.*)", result.output, re.M):
            return f"Installed {installed[1]}."
        return f"{requirement} is installed already."

    def _download(self, requirement: str, wheels: Path, checkpoint: Checkpoint) -> Result:
        download = ["download", "--quiet", "--only-binary=:all:", "--dest", str(wheels)]
        argv = [sys.executable, *_PIP, *download, "--", requirement]
        return self._sandbox.run_outside(argv, self._variables, limits.INSTALL_SECONDS, checkpoint)


def _check(result: Result, requirement: str) -> None:
    if result.failure:
        lines = result.output.strip().splitlines()
        retries = [line for line in lines if "Retrying" in line][-1:]
        errors = [line for line in lines[:-1] if line.startswith("ERROR")]
        detail = clip_middle("\n".join(retries + errors + lines[-1:]), 2_000)
        raise CommandError(
            f"Could not install {requirement} from a wheel: pip {result.failure}.\n{detail}"
        )
