"""The first use of the embedded model: choose it, announce it, download it, convert it."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from autoagent.core.errors import AutoagentError
from autoagent.core.extras import lacking
from autoagent.core.home import Home
from autoagent.core.text import size_text
from autoagent.models.local.cache import FALLBACK, PREFERRED, SMALLEST, Model, cached_model
from autoagent.models.local.hub import OTHER_WAYS, Hub, NotServedError, RemoteFile

_SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json")
# Sixteen bits a weight become four and a half, and somewhat more for the embeddings.
_CONVERTED_SHARE = 0.35
_SECONDS_BETWEEN_REPORTS = 0.1


class _NoRoomError(AutoagentError):
    pass


def fetch_default(
    home: Home, notify: Callable[[str], None], progress: Callable[[str, int, int], None]
) -> Path:
    folder = home.folder("models")
    lock = FileLock(folder / "fetch.lock")
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            notify("Another autoagent is fetching the embedded model. Waiting for it.")
            lock.acquire()
        if path := cached_model(home):
            return path
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
            raise AutoagentError(
                f"The embedded model is not in {folder}, and HF_HUB_OFFLINE forbids its download. "
                "Unset that, or ",
                *OTHER_WAYS,
            )
        with closing(Hub()) as hub:
            return _Fetch(hub, home, notify, progress).best()
    except OSError as error:
        raise AutoagentError(
            f"Cannot store the embedded model in {folder}: {error.strerror or error}. "
            "Make room there, or set AUTOAGENT_HOME to another folder."
        ) from error
    finally:
        lock.release()


def _memory() -> int:
    """The machine's, or its container's if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError):  # no control group, or a limit of "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


class _Fetch:
    """Works in a folder of its own, from which only a whole model moves into the cache."""

    def __init__(
        self,
        hub: Hub,
        home: Home,
        notify: Callable[[str], None],
        progress: Callable[[str, int, int], None],
    ) -> None:
        self.hub = hub
        self.folder = home.folder("models")
        self.staging = home.folder("models", "unfinished")
        self.notify = notify
        self.progress = progress

    def best(self) -> Path:
        try:
            ready_made = self.hub.find(PREFERRED.repository, PREFERRED.file)
        except NotServedError:
            self.notify(f"The hub does not serve {PREFERRED.name}; trying {FALLBACK.name}.")
            return self._fallback()
        self._announce(PREFERRED, [ready_made])
        return self._publish(PREFERRED, self._download(ready_made))

    def _fallback(self) -> Path:
        if problem := lacking("gguf", "ml_dtypes", "safetensors"):
            raise AutoagentError(f"Converting a model {problem}. Instead, ", *OTHER_WAYS)
        try:
            if _memory() >= FALLBACK.memory:
                return self.converted(FALLBACK)
            why = f"{FALLBACK.name} needs {size_text(FALLBACK.memory)} of memory"
        except NotServedError:
            why = f"The hub does not serve {FALLBACK.name}"
        except _NoRoomError:
            why = f"The disk is too full for {FALLBACK.name}"
        self.notify(f"{why}; trying {SMALLEST.name}.")
        return self.converted(SMALLEST)

    def converted(self, model: Model) -> Path:
        names = [*_SOURCES, *model.weights, *["chat_template.jinja"] * model.template_file]
        sources = {name: self.hub.find(model.repository, name) for name in names}
        size = sum(sources[name].size for name in model.weights)
        self._announce(model, [*sources.values()], int(size * _CONVERTED_SHARE))
        paths = {name: self._download(file) for name, file in sources.items()}
        config, tokenizer, tokenizer_config = (paths[name] for name in _SOURCES)
        weights, template = [paths[n] for n in model.weights], paths.get("chat_template.jinja")

        from autoagent.models.local.convert import Checkpoint, convert

        target = self.staging / model.file
        convert(
            Checkpoint(config, tokenizer, tokenizer_config, weights, template),
            model.name,
            target,
            lambda done, total: self.progress(f"Converting {model.name}", done, total),
        )
        return self._publish(model, target)

    def _announce(self, model: Model, files: list[RemoteFile], converted_size: int = 0) -> None:
        # Whatever cannot be resumed only takes up room: old revisions, half a conversion.
        for leftover in set(self.staging.iterdir()) - {f.part_in(self.staging) for f in files}:
            leftover.unlink()
        size = sum(file.size for file in files)
        present = sum(file.bytes_in(self.staging) for file in files)
        needed, free = size - present + converted_size, shutil.disk_usage(self.folder).free
        if needed > free:
            raise _NoRoomError(
                f"{model.name} needs {size_text(needed)} in {self.folder}, which has "
                f"{size_text(free)} free. Make room there, or set AUTOAGENT_HOME to a folder on "
                "a larger disk."
            )
        plan = f"Downloading {model.repository} ({size_text(size)}) into {self.folder}, once."
        if present:
            plan += f" {size_text(present)} of it is already here."
        if converted_size:
            plan += " It is then converted to a third of that size, and the download is deleted."
        self.notify(plan)

    def _download(self, file: RemoteFile) -> Path:
        due = 0.0

        def report(done: int) -> None:
            nonlocal due
            if done == file.size or time.monotonic() >= due:
                due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
                self.progress(f"Downloading {file.name}", done, file.size)

        return self.hub.download(file, self.staging, report)

    def _publish(self, model: Model, whole: Path) -> Path:
        path = whole.replace(self.folder / model.file)
        shutil.rmtree(self.staging)
        return path
