"""Zip and tar files, and files packed singly. Members are read in memory, not on disk."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePath
from typing import IO, Any, NamedTuple
from unicodedata import normalize

from autoagent.core.decoding import decode, escape_name, to_system
from autoagent.core.errors import did_you_mean
from autoagent.core.text import count_of, size_text
from autoagent.documents import limits
from autoagent.documents.limits import ENCRYPTED, SoundFileError, UnreadableError, past_limit

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_PACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_UTF8_NAMES, _HAS_PASSWORD = 0x800, 0x1
# A tar file is unpacked all the way just to be listed.
_LISTED_TIMES_LIMIT = 10
_LONG_HEADERS = {tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK}
_LONG_HEADERS |= {tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE}


class _Member(NamedTuple):
    name: str
    about: str
    open: Callable[[], IO[bytes] | None]


class _TarEntry(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses. It goes on to read a long name whole, however long."""
        if self.type in _LONG_HEADERS and self.size > limits.MAX_HEADER_BYTES:
            raise past_limit(limits.MAX_HEADER_BYTES, "bytes for a member's name and attributes")
        return super()._proc_member(archive)  # type: ignore[misc]


def is_archive(data: bytes) -> bool:
    return data.startswith(ZIP) or _is_tar(data) or _unpacker(data) is not None


def archive_lines(data: bytes, name: str) -> Iterator[str]:
    members = list(_members(data, name))
    how = f' Read one with read_file, as "{name}/{members[0].name}".' if members else ""
    yield f"An archive of {count_of(len(members), 'file')}.{how}\n"
    yield from (f"{member.name} ({member.about})" for member in members)


def archive_member(data: bytes, name: str, path: str) -> tuple[bytes, str]:
    """The member that `path` starts with, and the rest of `path`."""
    names = []
    for member in _members(data, name):
        if f"{normalize('NFC', path)}/".startswith(f"{member.name}/"):
            if (file := member.open()) is None:
                raise UnreadableError(f'holds no content for "{member.name}" ({member.about})')
            with file:
                content = file.read(limits.MAX_UNPACKED_BYTES + 1)
            if len(content) > limits.MAX_UNPACKED_BYTES:
                raise past_limit(limits.MAX_UNPACKED_BYTES, "bytes once unpacked")
            return content, normalize("NFC", path)[len(member.name) + 1 :]
        names.append(member.name)
    hint = did_you_mean(path, names[:2000])
    raise UnreadableError(f'holds no file "{path}".{hint} Read the archive itself for a list')


def _is_tar(data: bytes) -> bool:
    return data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]


def _unpacker(data: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next((opener for mark, opener in _PACKERS.items() if re.match(mark, data)), None)


def _members(data: bytes, name: str) -> Iterator[_Member]:
    unpack = _unpacker(data) or (lambda file: file)
    if data.startswith(ZIP):
        members = _zip_members(data)
    elif _is_tar(unpack(io.BytesIO(data)).read(512)):
        members = _tar_members(unpack(io.BytesIO(data)))
    else:
        members = iter([_Member(PurePath(name).stem, "packed", partial(unpack, io.BytesIO(data)))])
    for count, member in enumerate(members, 1):
        if count > limits.MAX_MEMBERS:
            raise past_limit(limits.MAX_MEMBERS, "members")
        path = escape_name(member.name.replace("\\", "/")).removeprefix("./").lstrip("/")
        yield member._replace(name=normalize("NFC", path))


def _zip_members(data: bytes) -> Iterator[_Member]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    # Unmarked names are in the encoding of the computer that made the file.
    unmarked = [e.filename.encode("cp437") for e in files if not e.flag_bits & _UTF8_NAMES]
    encoding = decode(b"\n".join(unmarked)).encoding

    def open_entry(entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & _HAS_PASSWORD:
            raise SoundFileError(ENCRYPTED)
        return archive.open(entry)

    for entry in files:
        name = entry.filename
        if not entry.flag_bits & _UTF8_NAMES:
            name = name.encode("cp437").decode(encoding, "replace")
        yield _Member(to_system(name), size_text(entry.file_size), partial(open_entry, entry))


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    archive = tarfile.TarFile(fileobj=file, tarinfo=_TarEntry)
    most = limits.MAX_UNPACKED_BYTES * _LISTED_TIMES_LIMIT
    for entry in archive:
        if entry.offset_data + entry.size > most:
            raise past_limit(most, "bytes once unpacked")
        if entry.isfile():
            yield _Member(entry.name, size_text(entry.size), partial(archive.extractfile, entry))
        elif not entry.isdir():
            about = f"a link to {escape_name(entry.linkname)}" if entry.linkname else "a device"
            yield _Member(entry.name, about, lambda: None)
