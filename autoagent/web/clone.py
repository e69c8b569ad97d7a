"""A shallow `git clone` that obeys the address rule and runs nothing of anyone's choosing."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import Deadline
from autoagent.web.fetch import MEGABYTE, parse_url
from autoagent.web.proxy import GuardingProxy

MAX_CLONE_MEGABYTES = 1_000
MAX_CLONE_FILES = 100_000
_INHERITED = ("PATH", "SYSTEMROOT", "GIT_EXEC_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH")
# The user's configuration could rewrite the URL, name another proxy, or bring hooks and logins.
_ISOLATION = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ALLOW_PROTOCOL": "http:https",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_OPTIONS = ("--quiet", "--depth=1", "--no-recurse-submodules", "--template=")


@contextmanager
def cloned(url: str, rule: AddressRule, deadline: Deadline, scratch: Path) -> Iterator[Path]:
    """A finished clone under `scratch`, where the agent's code cannot meddle while git runs."""
    url = str(parse_url(url))
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        home = Path(folder)
        with GuardingProxy(rule) as proxy:
            complaint = _run_git(url, home, proxy.url, deadline)
        if complaint is None:
            yield home / "clone"
        elif proxy.problems:
            raise CommandError(proxy.problems[-1])
        elif "terminal prompts disabled" in complaint:
            raise CommandError(f"{url} asks for a login: it is private, or it does not exist.")
        else:
            raise CommandError(f"git could not clone {url}: {one_line(complaint, 400)}")


def _run_git(url: str, home: Path, proxy_url: str, deadline: Deadline) -> str | None:
    """What git said, if it failed."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if certificates := os.environ.get("SSL_CERT_FILE"):
        environment.setdefault("GIT_SSL_CAINFO", certificates)
    environment |= dict.fromkeys(("http_proxy", "https_proxy"), proxy_url)
    configuration = ["-c", f"core.hooksPath={os.devnull}"]
    with (
        (home / "log").open("w+", encoding="utf-8", errors="replace") as log,
        subprocess.Popen(
            [shutil.which("git") or "git", *configuration, "clone", *_OPTIONS, "--", url, "clone"],
            cwd=home,
            env={**environment, **_ISOLATION, "HOME": str(home)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as git,
    ):
        try:
            while git.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    git.wait(0.2)
                _check_size(home, deadline)
        finally:
            if git.returncode is None:
                os.killpg(git.pid, signal.SIGKILL)
        log.seek(0)
        return log.read(4_000) if git.returncode else None


def _check_size(folder: Path, deadline: Deadline) -> None:
    """Measured on disk, as a small pack can unfold into a huge tree."""
    size = files = 0
    for parent, _, names in os.walk(folder):
        deadline.check()
        files += len(names)
        for name in names:
            with suppress(FileNotFoundError):
                size += os.lstat(os.path.join(parent, name)).st_size
        if size > MAX_CLONE_MEGABYTES * MEGABYTE or files > MAX_CLONE_FILES:
            raise CommandError(
                f"The repository is larger than the limit of {MAX_CLONE_MEGABYTES:,} MB "
                f"or {MAX_CLONE_FILES:,} files. Download the files that you need instead."
            )
