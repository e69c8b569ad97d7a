"""Converting documents with LibreOffice: in a sandbox, with no network and with macros off."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.home import Home
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.core.text import one_line
from autoagent.documents import limits
from autoagent.documents.formats import Kind, is_spreadsheet
from autoagent.sandbox.confinement import Sandbox
from autoagent.workspace.disk import open_regular
from autoagent.workspace.paths import Workspace

MAX_SECONDS = 120
_PROGRAMS = ("soffice", "libreoffice", "/Applications/LibreOffice.app/Contents/MacOS/soffice")
_ITS_FOLDERS = ("/etc/libreoffice", "/etc/fonts", "/var/lib/libreoffice", "/var/spool/libreoffice")
_SETTINGS = {
    ("Common/Security/Scripting", "DisableMacrosExecution"): "true",
    ("Common/Security/Scripting", "MacroSecurityLevel"): "3",
    ("Common/Security/Scripting", "BlockUntrustedRefererLinks"): "true",
    ("Calc/Content/Update", "Link"): "1",  # Never.
    ("Calc/Formula/Load", "OOXMLRecalcMode"): "0",  # Always: some libraries store zeros.
}
_YES = {"type": "boolean", "value": "true"}


class LibreOffice(Service):
    def __init__(
        self, settings: Settings, environment: Environment, home: Home, workspace: Workspace
    ) -> None:
        # Leave to run the agent's own code unconfined does not cover a stranger's document.
        confined = replace(settings, no_sandbox=False)
        self._sandbox = cache(lambda: Sandbox(confined, environment, home, workspace))
        self._home = home
        self._latest: tuple[object, bytes] = (None, b"")
        """A document's pages are usually looked at one after the other."""

    def problem(self) -> str | None:
        """Why it cannot be used here, if it cannot."""
        if _program() is None:
            return "LibreOffice is not installed"
        if self._sandbox().method is None:
            return "LibreOffice runs only in a sandbox, and none works here"
        return None

    def close(self) -> None:
        if self._sandbox.cache_info().currsize:
            self._sandbox().close()

    def convert(
        self, data: bytes, name: str, kind: Kind, to: Kind, checkpoint: Callable[[], None]
    ) -> bytes:
        key, (latest, converted) = (sha256(data).digest(), to), self._latest
        if key != latest:
            with tempfile.TemporaryDirectory(dir=self._home.folder("scratch")) as scratch:
                folder = Path(scratch).resolve()
                (folder / f"in.{kind}").write_bytes(data)
                # Otherwise a chart is cut at the paper's edge, and page N is not slide N.
                option = "SinglePageSheets" if is_spreadsheet(data, kind) else "ExportHiddenSlides"
                options = json.dumps({option: _YES}) if to is Kind.PDF else ""
                said = self._run(folder, f"in.{kind}", to, options, checkpoint)
                try:
                    with open_regular(folder, folder / f"in.{to}") as file:
                        converted = file.read(limits.MAX_DOCUMENT_BYTES + 1)
                except OSError:
                    raise CommandError(f'LibreOffice could not open "{name}": {said}.') from None
            if len(converted) > limits.MAX_DOCUMENT_BYTES:
                with limits.explained(name):
                    raise limits.past_limit(limits.MAX_DOCUMENT_BYTES, "bytes once converted")
            self._latest = key, converted
        return converted

    def _run(
        self, folder: Path, file: str, to: Kind, options: str, checkpoint: Callable[[], None]
    ) -> str:
        """Returns the last thing that it said."""
        program = _program()
        assert program is not None
        (folder / "profile/user").mkdir(parents=True)
        (folder / "profile/user/registrymodifications.xcu").write_text(_profile())
        profile = (folder / "profile").as_uri()
        if self._sandbox().method == "landlock":
            kit = str(shutil.copy(Path(__file__).with_name("libreoffice_kit.py"), folder))
            argv = [
                sys.executable,
                "-IS",
                kit,
                str(program.parent),
                profile,
                file,
                f"in.{to}",
                options,
            ]
        else:
            form = f"pdf:writer_pdf_Export:{options}" if options else to
            argv = [str(program), f"-env:UserInstallation={profile}", "--headless", "--norestore"]
            argv += ["--convert-to", form, file]
        reads = [program.parent.parent, *map(Path, _ITS_FOLDERS)]
        with closing(self._sandbox().throwaway(folder, reads=reads)) as box:
            done = box.run(argv, MAX_SECONDS, checkpoint)
        said = one_line(done.output.strip().rpartition("\n")[2], 200)
        return (
            f"it {done.failure}. {said}".strip(". ") if done.failure else said or "no reason given"
        )


def _program() -> Path | None:
    found = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    return Path(found).resolve() if found else None


def _profile() -> str:
    items = "".join(
        f'<item oor:path="/org.openoffice.Office.{path}">'
        f'<prop oor:name="{name}" oor:op="fuse"><value>{value}</value></prop></item>'
        for (path, name), value in _SETTINGS.items()
    )
    return f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>'
