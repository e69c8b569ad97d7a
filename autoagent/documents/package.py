"""The zip file of an Office or OpenDocument file: its parts, and the links between them."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from functools import cached_property
from typing import IO
from urllib.parse import unquote

from autoagent.documents import limits
from autoagent.documents.limits import past_limit
from autoagent.documents.markup import Element, attribute, parse

_USUAL_MAIN_PARTS = ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml")


class Package:
    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._members = {_key(member.filename): member for member in self._zip.infolist()}
        self._unpacked = 0

    def __contains__(self, path: str) -> bool:
        return _key(path) in self._members

    def member(self, path: str) -> zipfile.ZipInfo:
        if path not in self:
            raise ValueError(f"it lacks its part {path}")
        return self._members[_key(path)]

    @property
    def checksums(self) -> dict[str, int]:
        """Of each part, by its name as the zip file spells it."""
        return {member.filename: member.CRC for member in self._zip.infolist()}

    def open(self, path: str) -> IO[bytes]:
        """For a part that may be too large to read whole. The caller bounds what it reads."""
        return self._zip.open(self.member(path))

    def count(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > limits.MAX_UNPACKED_BYTES:
            raise past_limit(limits.MAX_UNPACKED_BYTES, "bytes once unpacked")

    def xml(self, path: str) -> Element:
        # zipfile gives no more of a member than its declared size.
        self.count(self.member(path).file_size)
        with self.open(path) as file:
            return parse(file.read())

    @property
    def main(self) -> "Part":
        for part in Part(self, "").related("officeDocument"):
            return part
        for path in _USUAL_MAIN_PARTS:
            if path in self:
                return Part(self, path)
        raise ValueError("it has no main part")


def _key(path: str) -> str:
    return unquote(path).replace("\\", "/").lstrip("/").lower()


class Part:
    def __init__(self, package: Package, path: str) -> None:
        self.package, self.path = package, path

    @cached_property
    def root(self) -> Element:
        return self.package.xml(self.path)

    @cached_property
    def _links(self) -> dict[str, Element]:
        folder, name = posixpath.split(self.path)
        path = posixpath.join(folder, "_rels", f"{name}.rels")
        links = self.package.xml(path) if path in self.package else ()
        return {link.get("Id"): link for link in links}

    def address(self, element: Element) -> str:
        """Where an element's link leads, if that is outside the file."""
        link = self._links.get(attribute(element, "id"))
        return attribute(link, "Target") if attribute(link, "TargetMode") == "External" else ""

    def follow(self, link_id: str) -> "Part | None":
        target = attribute(self._links.get(link_id), "Target").replace("\\", "/")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), target))
        return Part(self.package, path) if target and path in self.package else None

    def links(self) -> Iterator[tuple[str, "Part"]]:
        """Each part that this one links to, after the kind of link."""
        for link_id, link in self._links.items():
            if link.get("TargetMode") != "External" and (part := self.follow(link_id)):
                yield link.get("Type", "").rpartition("/")[2], part

    def related(self, kind: str) -> Iterator["Part"]:
        for link_id, link in self._links.items():
            if link.get("Type", "").endswith(f"/{kind}") and (part := self.follow(link_id)):
                yield part

    def related_root(self, kind: str) -> Element:
        return next((part.root for part in self.related(kind)), None)
