"""Downloads from a Hugging Face hub that go on where an earlier process stopped.

huggingface_hub would start a file again after an interruption, and these files are gigabytes.
"""

import hashlib
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from autoagent.core.errors import AutoagentError
from autoagent.core.settings import Option
from autoagent.models.faults import proxy_errors

TIMEOUT_SECONDS = 60
# Seconds before each new try. A try that brought data starts the list again.
RETRY_WAITS = (0, 2, 8)
_NOT_SERVED = (401, 403, 404, 410, 451)
OTHER_WAYS = ("use a .gguf file with ", Option("model"), " or a server with ", Option("base_url"))


class NotServedError(AutoagentError):
    """The hub answers, but does not give out this file."""


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int
    etag: str
    """For a large file, its SHA-256."""

    def part_in(self, folder: Path) -> Path:
        """Named for the content, so that two revisions are never joined."""
        version = hashlib.sha256(f"{self.etag} {self.size}".encode()).hexdigest()[:12]
        return folder / f"{self.name}.{version}.part"

    def bytes_in(self, folder: Path) -> int:
        part = self.part_in(folder)
        return part.stat().st_size if part.exists() else 0


class Hub:
    def __init__(self) -> None:
        self.endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        # Sizes and ranges must count the file's own bytes.
        headers = {"Accept-Encoding": "identity"}
        # httpx drops this header when a redirect leaves the hub.
        if token := os.environ.get("HF_TOKEN", "").strip():
            if not (token.isascii() and token.isprintable()):
                raise AutoagentError("HF_TOKEN holds characters that no token has. Unset it.")
            headers["Authorization"] = f"Bearer {token}"
        with proxy_errors():
            self._client = httpx.Client(
                headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=True
            )

    def close(self) -> None:
        self._client.close()

    def find(self, repository: str, name: str) -> RemoteFile:
        url = f"{self.endpoint}/{repository}/resolve/main/{name}"
        try:
            response = self._client.head(url)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise AutoagentError(
                f"Cannot reach {self.endpoint} to download the embedded model ({error}). "
                "Check the network and HF_ENDPOINT, or ",
                *OTHER_WAYS,
            ) from error
        if response.status_code in _NOT_SERVED:
            raise NotServedError(
                f"{self.endpoint} does not serve {repository} (HTTP {response.status_code}). "
                "Check HF_ENDPOINT and HF_TOKEN, or ",
                *OTHER_WAYS,
            )
        size = response.headers.get("content-length", "")
        is_page = "html" in response.headers.get("content-type", "")
        if not response.is_success or is_page or not size.isdecimal():
            raise AutoagentError(
                f"{self.endpoint} did not answer with {name} (HTTP {response.status_code}). "
                "Try again later, check HF_ENDPOINT, or ",
                *OTHER_WAYS,
            )
        return RemoteFile(name, url, int(size), _etag(response))

    def download(self, file: RemoteFile, folder: Path, progress: Callable[[int], None]) -> Path:
        """Complete and verify the file's part in `folder`, and return its path."""
        part = file.part_in(folder)
        waits, most = iter(RETRY_WAITS), file.bytes_in(folder)
        while file.bytes_in(folder) < file.size:
            cause = "the file ended early"
            try:
                self._append(file, part, progress)
            except httpx.HTTPStatusError as error:
                cause = f"HTTP {error.response.status_code}"
            except httpx.HTTPError as error:
                cause = str(error) or type(error).__name__
            if file.bytes_in(folder) > most:
                waits, most = iter(RETRY_WAITS), file.bytes_in(folder)
            elif (wait := next(waits, None)) is not None:
                time.sleep(wait)
            else:
                raise AutoagentError(
                    f"The download of {file.name} broke off ({cause}). "
                    "Run the command again: it goes on where it stopped."
                )
        if not _is_intact(file, part):
            part.unlink()
            raise AutoagentError(
                f"{file.name} arrived damaged, and was deleted. Run the command again."
            )
        return part

    def _append(self, file: RemoteFile, part: Path, progress: Callable[[int], None]) -> None:
        with part.open("ab") as out:
            done = out.tell()
            headers = {"Range": f"bytes={done}-"} if done else {}
            with self._client.stream("GET", file.url, headers=headers) as response:
                response.raise_for_status()
                if response.status_code != httpx.codes.PARTIAL_CONTENT:
                    done = out.truncate(0)
                for chunk in response.iter_bytes():
                    done += out.write(chunk)
                    if done > file.size:
                        break
                    progress(done)
            out.flush()
            os.fsync(out.fileno())


def _etag(response: httpx.Response) -> str:
    """The hub's own tag. The storage that it redirects to has tags that only look like SHA-256."""
    hops = [*response.history, response]
    linked = (hop.headers["x-linked-etag"] for hop in hops if "x-linked-etag" in hop.headers)
    tag: str = next(linked, hops[0].headers.get("etag", ""))
    return tag.removeprefix("W/").strip('"')


def _is_intact(file: RemoteFile, part: Path) -> bool:
    if part.stat().st_size != file.size:
        return False
    if not re.fullmatch("[0-9a-f]{64}", file.etag):
        return True
    with part.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.etag
