"""A page's pictures, as data URLs and within one budget."""

import base64
import posixpath
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import unquote

from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange
from autoagent.documents.pictures import Picture, is_picture, picture_output
from autoagent.workspace.secret_files import is_secret_name

MAX_FILE_BYTES = 20_000_000
MAX_SVG_BYTES = 1_000_000
MAX_BYTES = 15_000_000
FULL = "Left out, as the page is full."


def is_drawable(data: bytes, path: str) -> bool:
    is_svg = path.lower().endswith(".svg") and len(data) <= MAX_SVG_BYTES and b"<svg" in data
    return is_svg or is_picture(data)


class Pictures:
    def __init__(
        self,
        changes: Mapping[str, FileChange],
        workspace: str,
        read: Callable[[str], bytes | None],
        redact: Callable[[str], str],
    ) -> None:
        self.anchors: dict[str, str] = {}
        """Where each content is on the page, by its digest."""
        self._changes, self._workspace = changes, workspace
        self._read, self._redact = read, redact
        self._bytes = 0

    def url_of(self, picture: Picture) -> str:
        """Raises `CommandError` once the page is full."""
        self._require_room()
        self._bytes += len(picture.data)
        return f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"

    def of_file(self, data: bytes, path: str, digest: str) -> tuple[str, str]:
        """Its URL and, the first time, its anchor. Raises `CommandError`."""
        self._require_room()
        if is_picture(data):
            # Drawn again, which bounds its size and drops whatever else the file holds.
            image = picture_output(data, path, show=True).image
            assert image is not None
            picture = Picture(image.media_type, image.data)
        else:
            picture = Picture(
                "image/svg+xml", self._redact(data.decode("latin-1")).encode("latin-1")
            )
        anchor = "" if digest in self.anchors else f"picture-{len(self.anchors) + 1}"
        self.anchors.setdefault(digest, anchor)
        return self.url_of(picture), anchor

    def named(self, reference: str, folder: str = "") -> tuple[str, str] | None:
        """The one that a document in `folder` refers to, if the run left such a file."""
        path = posixpath.normpath(posixpath.join(folder, unquote(reference)))
        change = self._changes.get(path.removeprefix(f"{self._workspace}/"))
        after = change and change.after
        if not after or after.kind != "file" or after.size > MAX_FILE_BYTES:
            return None
        data = None if is_secret_name(posixpath.basename(path)) else self._read(after.digest)
        with suppress(CommandError):
            if data and is_drawable(data, path):
                return self.of_file(data, path, after.digest)
        return None

    def _require_room(self) -> None:
        if self._bytes > MAX_BYTES:
            raise CommandError(FULL)
