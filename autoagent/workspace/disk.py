"""Opening files beneath a folder without following links.

The agent's code may still be running, and can swap a folder for a link after a path was checked.
So a checked path is opened one part at a time, and a link on the way is an error.
"""

import errno
import fcntl
import os
import shutil
import signal
import stat
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import BinaryIO

# The snapshots pass over these.
CACHE_FOLDERS = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
# What tools fill, and nobody wants listed or searched unless they name it.
BULKY_FOLDERS = CACHE_FOLDERS | {".git", ".hg", ".svn", ".venv", "venv", "node_modules", ".tox"}
_MAX_FOLDER_ENTRIES = 100_000
# These vouch for the old content, or give it rights.
_OF_CONTENT = frozenset({"security.capability", "security.ima", "security.evm"})
_MOUNTS = Path("/proc/self/mountinfo")
ACCESS_LISTS = ("system.posix_acl_access", "system.posix_acl_default")


class SavedError(OSError):
    def __init__(self, name: str, beside: str = "") -> None:
        second = f" (a second save is in {beside})" if beside else ""
        super().__init__(
            errno.EAGAIN, f"It was saved meanwhile, and that stays{second}. Read it again"
        )
        self.paths = [Path(each) for each in (name, beside) if each]
        """What holds the user's saves. Once it has left `replacing`, from the root on."""


@contextmanager
def parent_of(root: Path, path: Path, *, make: bool = False) -> Iterator[int]:
    """A descriptor of the folder that holds `path`."""
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in path.relative_to(root).parts[:-1]:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            inner = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            folder, outer = inner, folder
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def open_regular(root: Path, path: Path) -> BufferedReader:
    """Open a file to read. A pipe or a device is refused, and never waited for."""
    with parent_of(root, path) as folder:
        descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "It is not a regular file")
    return open(descriptor, "rb")


def draft_name() -> str:
    return f".autoagent-{os.urandom(6).hex()}.tmp"


@contextmanager
def replacing(
    root: Path,
    path: Path,
    mode: int | None,
    over: bytes | None = None,
    *,
    keeps_writers: bool = False,
) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, with its owner, if the block ends well.

    `over` is what the file must still hold, if it exists. Otherwise this raises `SavedError`.
    With `keeps_writers`, a file that a program is writing stays the same file, so that its later
    writes are not lost. A kill can then leave it torn, with the whole draft beside it.
    """
    draft = draft_name()
    with parent_of(root, path, make=True) as folder:
        try:
            descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            with open(descriptor, "r+b") as file:
                has_owner = take_owner(descriptor, path.name, folder)
                take_attributes(descriptor, path.name, folder)
                if mode is not None:
                    os.fchmod(descriptor, mode)
                yield file
                file.flush()
                os.fsync(descriptor)
                if over is not None and _content(path.name, folder) not in (over, over or None):
                    raise SavedError(path.name)
                must_stay = not has_owner or (keeps_writers and has_writer(path.name, folder))
                if not (must_stay and copied_into(path.name, folder, file)):
                    _swap_in(draft, path.name, folder, over)
        except SavedError as error:
            error.paths = [path.parent.relative_to(root) / name for name in error.paths]
            raise
        finally:
            with suppress(OSError):
                os.unlink(draft, dir_fd=folder)


def _swap_in(draft: str, name: str, folder: int, over: bytes | None) -> None:
    """What comes out is looked at again, since the user may save in this very moment."""
    if over is None:
        return os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    from autoagent.workspace.renames import exchange, rename_if_free

    if not over:
        with suppress(FileExistsError):
            return rename_if_free(folder, draft, name)
    ours = _version(draft, folder)
    try:
        if not exchange(folder, draft, name) or _content(draft, folder) == over:
            return None
    except FileNotFoundError:
        raise SavedError(name) from None
    exchange(folder, draft, name)
    if _version(draft, folder) == ours:
        raise SavedError(name)
    # Saved again while ours stood there. Neither save holds the other, so both stay.
    beside = f"{name[:50]}.saved-{os.urandom(3).hex()}"
    rename_if_free(folder, draft, beside)
    raise SavedError(name, beside)


def _version(name: str, folder: int) -> tuple[int, int, int]:
    found = os.lstat(name, dir_fd=folder)
    return found.st_ino, found.st_size, found.st_mtime_ns


def _content(name: str, folder: int) -> bytes | None:
    with suppress(FileNotFoundError):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with open(descriptor, "rb") as file:
            return file.read()
    return None


def take_owner(draft: int, path: str | Path, folder: int | None = None) -> bool:
    """Give a draft the owner and group of the file that it replaces. False if we may not."""
    try:
        old, new = os.lstat(path, dir_fd=folder), os.fstat(draft)
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.fchown(draft, old.st_uid, old.st_gid)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def take_attributes(draft: int, path: str | Path, folder: int | None = None) -> None:
    """Give a draft the extended attributes and access list of the file that it replaces."""
    with suppress(OSError), ExitStack() as closing:
        if not stat.S_ISREG(os.lstat(path, dir_fd=folder).st_mode):
            return
        old = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        closing.callback(os.close, old)
        if sys.platform == "darwin":
            import posix

            posix._fcopyfile(old, draft, posix._COPYFILE_XATTR | posix._COPYFILE_ACL)
        else:
            with suppress(OSError):  # The draft has its folder's default list.
                os.removexattr(draft, ACCESS_LISTS[0])
            # The user's come before the access list, which may forbid writing them.
            for name in sorted(set(os.listxattr(old)) - _OF_CONTENT, reverse=True):
                with suppress(OSError):
                    os.setxattr(draft, name, os.getxattr(old, name))


def has_writer(name: str, folder: int) -> bool:
    """Whether a program has the file open for writing. Linux then refuses a lease on it."""
    if sys.platform == "linux":
        with suppress(OSError), ExitStack() as closing:
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            closing.callback(os.close, file)
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The usual signal would end us.
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            except BlockingIOError:
                return not _is_remote(os.fstat(file).st_dev)
    return False


def _is_remote(device: int) -> bool:
    """NFS and SMB refuse leases for reasons of their own."""
    own = f"{os.major(device)}:{os.minor(device)}".encode()
    mounts = (line.split() for line in _MOUNTS.read_bytes().splitlines())
    kinds = (words[words.index(b"-") + 1] for words in mounts if words[2] == own)
    return any(kind.startswith((b"nfs", b"cifs", b"smb")) for kind in kinds)


def copied_into(name: str, folder: int, draft: BinaryIO) -> bool:
    """Keeps the file itself, and so its writers and an owner that only root could pass on."""
    try:
        descriptor = os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:
        return False
    with open(descriptor, "wb") as file:
        found = os.fstat(descriptor)
        if found.st_nlink != 1 or not stat.S_ISREG(found.st_mode):
            return False
        draft.seek(0)
        shutil.copyfileobj(draft, file)
        file.truncate()
    return True


class Walk:
    """The entries beneath a folder, shallowest first, for as long as the time allows.

    Links and bulky folders are named but not entered.
    """

    def __init__(self, top: Path, seconds: float) -> None:
        self._top = top
        self._deadline = time.monotonic() + seconds
        self.cut_short = False

    def __iter__(self) -> Iterator[os.DirEntry[str]]:
        folders = deque([str(self._top)])
        while folders and self._has_time():
            for entry in self._entries(folders.popleft()):
                if not self._has_time():
                    return
                yield entry
                if entry.name not in BULKY_FOLDERS and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)

    def _has_time(self) -> bool:
        has_time = time.monotonic() < self._deadline
        self.cut_short |= not has_time
        return has_time

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        entries = []
        with suppress(OSError), os.scandir(folder) as found:
            entries = list(islice(found, _MAX_FOLDER_ENTRIES))
        self.cut_short |= len(entries) == _MAX_FOLDER_ENTRIES
        return sorted(entries, key=lambda entry: entry.name)
