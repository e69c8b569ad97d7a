"""An Office file that is being changed. Each part that stays the same keeps its bytes."""

import io
import posixpath
import shutil
import zipfile
from copy import copy
from hashlib import sha256

from lxml import etree

from autoagent.core.errors import CommandError
from autoagent.documents.markup import Element
from autoagent.documents.package import Package, Part

_DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n'


class Draft(Package):
    """Change the tree of any part in place, and `saved` will notice."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._data = data
        self._trees: dict[str, Element] = {}
        self._digests: dict[str, bytes] = {}
        self._replaced: dict[str, bytes | None] = {}

    def read(self, path: str) -> bytes:
        if (replaced := self._replaced.get(self.member(path).filename)) is not None:
            return replaced
        self.count(self.member(path).file_size)
        with self.open(path) as file:
            return file.read()

    def xml(self, path: str) -> Element:
        if (name := self.member(path).filename) not in self._trees:
            parser = etree.XMLParser(resolve_entities=False)
            self._trees[name] = etree.fromstring(self.read(path), parser)
            self.settle(path)
        return self._trees[name]

    def settle(self, path: str) -> None:
        """What has been done to this tree so far is no reason to write it."""
        name = self.member(path).filename
        self._digests[name] = sha256(_written(self._trees[name])).digest()

    def replace(self, path: str, content: bytes) -> None:
        if content != self.read(path):
            self._replaced[self.member(path).filename] = content

    def remove(self, part: Part, owner: Part) -> None:
        self._replaced[self.member(part.path).filename] = None
        for link in links_of(owner):
            if (target := owner.follow(link.get("Id", ""))) and target.path == part.path:
                link.getparent().remove(link)
        for entry in list(types := self.xml("[Content_Types].xml")):
            if entry.get("PartName", "").lstrip("/").lower() == part.path.lstrip("/").lower():
                types.remove(entry)

    def saved(self) -> bytes:
        """The very same bytes, if nothing has changed."""
        changed: dict[str, bytes | None] = {
            name: content
            for name, root in self._trees.items()
            if sha256(content := _written(root)).digest() != self._digests[name]
        }
        if not (changed := changed | self._replaced):
            return self._data
        if any(Part(self, "").related("origin")):
            raise CommandError("The file is digitally signed, and a change would void that.")
        buffer = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(self._data)) as old, zipfile.ZipFile(buffer, "w") as new:
            new.comment = old.comment
            for member in old.infolist():
                (entry := copy(member)).extra = b""  # It may hold sizes and offsets.
                if member.filename not in changed:
                    with old.open(member) as source, new.open(entry, "w") as target:
                        shutil.copyfileobj(source, target)
                elif (replacement := changed[member.filename]) is not None:
                    new.writestr(entry, replacement)
        return buffer.getvalue()


def _written(root: Element) -> bytes:
    tree = root.getroottree()
    return _DECLARATION + bytes(etree.tostring(tree, encoding="UTF-8", xml_declaration=False))


def links_of(part: Part) -> list[Element]:
    folder, name = posixpath.split(part.path)
    path = posixpath.join(folder, "_rels", f"{name}.rels")
    return list(part.package.xml(path).iter("{*}Relationship")) if path in part.package else []


def make(like: Element, name: str, /, **attributes: str) -> Element:
    """A new element, in the namespace of another."""
    return like.makeelement(f"{like.tag[: like.tag.rfind('}') + 1]}{name}", attributes)


def drop(element: Element) -> None:
    if element is not None:
        element.getparent().remove(element)


def set_text(element: Element, text: str) -> None:
    """Word and Excel trim spaces unless they are told not to."""
    element.text = text
    if text != " ".join(text.split()) and "drawingml" not in element.tag:
        element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
