"""The run's edits to installed packages, as opposed to what an installer did."""

import base64
import re
from collections.abc import Sequence

from autoagent.core.events import CHECK_CALL
from autoagent.core.records import FileChange, FileState
from autoagent.proof.evidence import Evidence
from autoagent.proof.weakened_tests import is_source
from autoagent.snapshots.scan import same

# A name that starts with a dot there is a tool's cache or launcher, except pnpm's store.
_INSTALLED = re.compile(
    r"(?:^|/)(?:(?:site|dist)-packages|node_modules|vendor|Pods|bower_components)/"
    r"(?!\.(?!pnpm/)|_virtualenv\.)"
)
_INSTALLERS_OWN = re.compile(
    r"(?:\.(?:dist|egg)-info/[^/]+|/node_modules/\.(?:package-lock\.json|modules\.yaml|yarn-[\w.]+)"
    r"|/vendor/(?:modules\.txt|composer/[^/]+|bundle/.*\.gemspec)|/Pods/Manifest\.lock)$"
)
_NODE_PACKAGE = re.compile(r"(?:.*/)?node_modules/(?:@[^/]+/)?[^/]+/")
_RECORD = ".dist-info/RECORD"


def patched_dependencies(evidence: Evidence) -> dict[str, FileState | None]:
    """Each file as it was before the edit. Vendored code that git tracks is the project's own."""
    originals: dict[str, FileState | None] = {}
    for call in (call for call in evidence.calls if call.result.name != CHECK_CALL):
        changes = call.result.changes
        files = [c for c in changes if _INSTALLED.search(c.path) and _is_file(c)]
        installs = call.started.executes and any(
            _INSTALLERS_OWN.search(f"/{c.path}") for c in changes
        )
        edited = {c.path for c in files}
        if installs:
            edited = _beside_install(evidence, files) | _in_unchanged_packages(files)
        for change in files:
            if change.path in edited:
                originals.setdefault(change.path, change.before)
            else:
                originals.pop(change.path, None)
    now = evidence.run.state.changes
    return {
        path: before
        for path, before in sorted(originals.items())
        if path in now and not same(before, now[path].after) and path in evidence.ignored
    }


def _is_file(change: FileChange) -> bool:
    return any(state and state.kind == "file" for state in (change.before, change.after))


def _in_unchanged_packages(changes: Sequence[FileChange]) -> set[str]:
    """Node's installers replace a package whole, and so its package.json too."""
    paths = {change.path for change in changes}
    code = (c.path for c in changes if c.before and c.after and is_source(c.path))
    packages = ((path, _NODE_PACKAGE.match(path)) for path in code)
    return {path for path, top in packages if top and f"{top[0]}package.json" not in paths}


def _beside_install(evidence: Evidence, changes: Sequence[FileChange]) -> set[str]:
    """One command may install and then edit. Python's installers list what they wrote."""
    records = "".join(evidence.text(c.after) for c in changes if c.path.endswith(_RECORD))
    hashes = set(re.findall(r",sha256=([\w-]+)", records))

    def is_listed(digest: str) -> bool:
        return base64.urlsafe_b64encode(bytes.fromhex(digest)).decode().rstrip("=") in hashes

    modules = [c for c in changes if hashes and c.path.endswith(".py") and "-packages/" in c.path]
    stored = [(c.path, s) for c in modules if (s := c.after) and s.kind == "file" and s.kept]
    return {path for path, state in stored if not is_listed(state.digest)}
