"""Makes code's calls on files for it, once the agent's `Guard` has allowed those that matter.

Mounts and Landlock know only the files that were there at the start, and cannot keep a copy before
a file goes. Each call is made here, on what was checked, so that code cannot swap a path meanwhile.
The supervisor is in the same confinement as the code, so it can open nothing more.
"""

import _socket
import errno
import marshal
import os
import stat
import struct

from .callers import AT_FDCWD, Caller, checked, handle_of, real_path, refusal, refuse_if_ours
from .process_tree import libc

_AT_SYMLINK_NOFOLLOW, _AT_REMOVEDIR, _AT_SYMLINK_FOLLOW, _AT_EMPTY_PATH = 256, 512, 1024, 4096
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_OWN_TERMINAL = os.makedev(5, 0)
_TRIES = 40
ALLOWED, REPLACED = b"y", b"r"


class WaitsForPipe(Exception):
    """The open waits for a pipe's other end, so it needs a thread. Holds the pipe and the flags."""


class Files:
    """A method takes the caller and the arguments of the system call that it is named after."""

    def __init__(
        self,
        line: int,
        writable: list[bytes],
        roots: list[bytes],
        watched: list[bytes],
        closed: list[bytes],
        proc_files: list[bytes],
        shared_memory: list[bytes],
        tells_all: bool = False,
    ) -> None:
        """`line` leads to the guard, which is asked about the user's folders, `roots`.

        It wants to hear of every change at, in or above what is `watched`. The `closed` folders
        are open to the supervisor alone, but for the `proc_files`. A folder in `shared_memory`
        stands in for /dev/shm.
        """
        self._line = _socket.socket(fileno=line)
        self._writable = tuple(folder.rstrip(b"/") + b"/" for folder in writable)
        users = dict.fromkeys((root.rstrip(b"/") + b"/" for root in roots), True)
        self._folders = sorted((dict.fromkeys(self._writable, False) | users).items(), reverse=True)
        self._watched = tuple(path + b"/" for path in watched)
        self._above = {p[:n] for p in watched for n, byte in enumerate(p) if byte == ord("/")}
        self._closed, self._proc_files = tuple(path + b"/" for path in closed), proc_files
        self._shared_memory = shared_memory
        self._made: set[tuple[bytes, int]] = set()
        """By this program, so that nothing of the user's can be lost with them."""
        self._tells_all = tells_all
        self.terminal = -1
        """The program's own, which is not in the sandbox's /dev."""

    def openat(self, caller: Caller, folder: int, address: int, flags: int, mode: int) -> int:
        """Returns a descriptor to hand over."""
        path, creates = self._path(caller, address), flags & os.O_CREAT
        must_be_new = creates and flags & os.O_EXCL
        follow = not (must_be_new or flags & os.O_NOFOLLOW)
        for _ in range(_TRIES):
            if creates and path.endswith(b"/"):
                caller.parent(folder, path)
                raise refusal(errno.EISDIR)
            try:
                found = caller.find(folder, path, follow=follow)
            except FileNotFoundError:
                if not creates:
                    raise
                parent, name = caller.parent(folder, path)
                try:
                    return self._create(caller, parent, name, flags, mode)
                except FileExistsError:
                    if follow and (target := _link_target(parent, name)):
                        path = os.path.join(os.path.dirname(path), target)
                    continue
            if must_be_new:
                raise refusal(errno.EEXIST)
            if (opened := self._open(caller, found, flags)) is not None:
                return opened
        raise refusal(errno.ELOOP)

    def _create(self, caller: Caller, parent: int, name: bytes, flags: int, mode: int) -> int:
        path = self._before_making(caller, "create", parent, name)
        flags |= os.O_EXCL | os.O_NOFOLLOW
        made = os.open(name, flags, mode & 0o1777, dir_fd=parent)
        self._made.add(_identity(path, os.fstat(made)))
        return self._own(caller, path, made)

    def _own(self, caller: Caller, path: bytes, opened: int) -> int:
        """The guard must know which `.env` files are code's own work."""
        if not (_may_be_secret(path) and self._is_users(path)):
            return opened
        self._ask("opened", path, caller.hold(opened))
        return os.dup(opened)

    def _open(self, caller: Caller, found: int, flags: int) -> int | None:
        """`None` if the guard has put another file in its place."""
        path, status = real_path(found), os.fstat(found)
        refuse_if_ours(path)
        if (path + b"/").startswith(self._closed) and path not in self._proc_files:
            raise refusal()
        if writes := flags & (os.O_WRONLY | os.O_RDWR | os.O_TRUNC):
            if self._before_changing("write", path, found, status):
                return None
        elif self._is_users(path) and (_may_be_secret(path) or path + b"/" in self._watched):
            self._ask("read", path, found)
        if status.st_rdev == _OWN_TERMINAL and stat.S_ISCHR(status.st_mode):
            return self._open_terminal(caller, flags)
        flags = flags & ~(os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW) | os.O_NOCTTY
        if stat.S_ISFIFO(status.st_mode) and not flags & os.O_NONBLOCK:
            raise WaitsForPipe(found, flags)
        opened = os.open(handle_of(found), flags)
        return self._own(caller, path, opened) if writes else opened

    def _open_terminal(self, caller: Caller, flags: int) -> int:
        if not (device := caller.terminal):
            raise refusal(errno.ENXIO)
        if self.terminal >= 0 and os.fstat(self.terminal).st_rdev == device:
            return os.dup(self.terminal)
        return os.open(f"/dev/pts/{os.minor(device)}", flags & os.O_ACCMODE | os.O_NOCTTY)

    def truncate(self, caller: Caller, address: int, size: int) -> None:
        found = self._to_change(caller, "write", AT_FDCWD, caller.text(address))
        os.truncate(handle_of(found), size)

    def fchmodat(self, caller: Caller, folder: int, address: int, mode: int) -> None:
        found = self._to_change(caller, "touch", folder, caller.text(address) if address else None)
        os.chmod(handle_of(found), _listable(mode) if os.path.isdir(found) else mode & 0o1777)

    def utimensat(self, caller: Caller, folder: int, address: int, times: int, flags: int) -> None:
        path = caller.text(address) if address else None
        follow = not flags & _AT_SYMLINK_NOFOLLOW
        path = None if path == b"" and flags & _AT_EMPTY_PATH else path
        found = self._to_change(caller, "touch", folder, path, follow)
        given = caller.memory(times, 32).ljust(32, b"\0") if times else None
        checked(libc.utimensat(AT_FDCWD, handle_of(found), given, 0))

    def note_attributes(self, caller: Caller, folder: int, address: int, flags: int) -> None:
        """Code makes such a call itself. With no `address`, `folder` is the file."""
        if path := address and caller.text(address):
            found = caller.find(folder, path, follow=not flags & _AT_SYMLINK_NOFOLLOW)
        else:
            found = caller.descriptor(folder)
        if _identity(real := real_path(found), os.fstat(found)) not in self._made:
            self._note(real, found)

    def _to_change(
        self, caller: Caller, action: str, folder: int, path: bytes | None, follow: bool = True
    ) -> int:
        """With no `path`, `folder` is the file itself."""
        if path is None:
            found = caller.descriptor(folder)
        else:
            found = caller.find(folder, path, follow=follow)
        for _ in range(_TRIES):
            real = real_path(found)
            if not (real + b"/").startswith(self._writable):
                raise refusal()  # Landlock does not guard a file's mode and times.
            if not self._before_changing(action, real, found, os.fstat(found)):
                return found
            found = caller.find(AT_FDCWD, real, follow=False)
        raise refusal()

    def unlinkat(self, caller: Caller, folder: int, address: int, flags: int) -> None:
        parent, name = caller.parent(folder, self._path(caller, address))
        found = _entry(caller, parent, name)
        path, status = real_path(found), os.fstat(found)
        if bool(flags & _AT_REMOVEDIR) == stat.S_ISDIR(status.st_mode):  # Otherwise it fails.
            self._before_changing("remove", path, found, status)
        checked(libc.unlinkat(parent, name, flags))
        self._made.discard(_identity(path, status))

    def mkdirat(self, caller: Caller, folder: int, address: int, mode: int) -> None:
        parent, name = caller.parent(folder, caller.text(address))
        self._before_making(caller, "mkdir", parent, name)
        os.mkdir(name, _listable(mode), dir_fd=parent)

    def mknodat(self, caller: Caller, folder: int, address: int, mode: int) -> None:
        if stat.S_IFMT(mode) not in (0, stat.S_IFREG, stat.S_IFIFO):
            raise refusal(errno.EPERM)
        parent, name = caller.parent(folder, caller.text(address))
        self._before_making(caller, "create", parent, name)
        os.mknod(name, stat.S_IFMT(mode) | mode & 0o777, dir_fd=parent)

    def symlinkat(self, caller: Caller, target: int, folder: int, address: int) -> None:
        parent, name = caller.parent(folder, caller.text(address))
        path = self._before_making(caller, "symlink", parent, name)
        os.symlink(caller.text(target), name, dir_fd=parent)
        os.close(self._own(caller, path, os.dup(_entry(caller, parent, name))))

    def linkat(
        self, caller: Caller, old_folder: int, old: int, folder: int, address: int, flags: int
    ) -> None:
        if (source := self._path(caller, old)) or not flags & _AT_EMPTY_PATH:
            found = caller.find(old_folder, source, follow=bool(flags & _AT_SYMLINK_FOLLOW))
        else:
            found = caller.descriptor(old_folder)
        parent, name = caller.parent(folder, self._path(caller, address))
        if _exists(parent, name):
            raise refusal(errno.EEXIST)
        self._before_naming("link", found, _path_in(parent, name))
        checked(libc.linkat(AT_FDCWD, handle_of(found), parent, name, _AT_SYMLINK_FOLLOW))

    def renameat2(
        self, caller: Caller, old_folder: int, old: int, folder: int, address: int, flags: int
    ) -> None:
        if flags & ~(_RENAME_NOREPLACE | _RENAME_EXCHANGE):
            raise refusal(errno.EINVAL)
        old_parent, old_name = caller.parent(old_folder, caller.text(old))
        parent, name = caller.parent(folder, caller.text(address))
        if {old_name.rstrip(b"/"), name.rstrip(b"/")} & {b".", b".."}:
            raise refusal(errno.EBUSY)
        found = _entry(caller, old_parent, old_name)
        source, path = real_path(found), _path_in(parent, name)
        if _exists(parent, name):
            other = _entry(caller, parent, name)
            if flags & _RENAME_NOREPLACE:
                raise refusal(errno.EEXIST)
            if flags & _RENAME_EXCHANGE:
                self._before_naming("move", other, source)
            else:
                self._before_changing("replace", path, other, os.fstat(other), source)
                self._made.discard(_identity(path, os.fstat(other)))
        self._before_naming("move", found, path)
        checked(libc.renameat2(old_parent, old_name, parent, name, flags))
        if (old_identity := _identity(source, status := os.fstat(found))) in self._made:
            self._made.remove(old_identity)
            self._made.add(_identity(path, status))

    def _path(self, caller: Caller, address: int) -> bytes:
        """libc keeps named locks and memory in /dev/shm, by `open`, `link` and `unlink` alone."""
        folder, _, name = (path := caller.text(address)).rpartition(b"/")
        if self._shared_memory and folder == b"/dev/shm" and not os.path.lexists(path):
            return self._shared_memory[0] + b"/" + name
        return path

    def is_private(self, path: bytes) -> bool:
        """Whether it is in a folder that only code writes, such as its $TMPDIR."""
        return (path + b"/").startswith(self._writable) and not self._is_users(path + b"/")

    def _is_users(self, path: bytes) -> bool:
        """The innermost folder decides: the sandbox's own home may lie in one of the user's."""
        for folder, is_users in self._folders:
            if path.startswith(folder):
                return is_users
        return False

    def _is_watched(self, path: bytes) -> bool:
        """Whether the guard wants to hear of a change there. Raises if there may be none."""
        if path.startswith(self._closed):
            raise refusal()
        lower = path.lower()
        return self._is_users(path) and (
            _may_be_secret(path)
            or lower.endswith((b".xlsx", b".xlsm"))  # Their formulas get values.
            or (b"/.git" in lower and b"/.git/objects/" not in lower)
            or (path + b"/").startswith(self._watched)
            or path in self._above
        )

    def _before_making(self, caller: Caller, action: str, parent: int, name: bytes) -> bytes:
        self._note(path := _path_in(parent, name), parent)
        if self._is_watched(path):
            if _exists(parent, name):
                raise refusal(errno.EEXIST)
            self._ask(action, path, parent)
        os.umask(caller.umask & ~stat.S_IRUSR)
        return path

    def _before_changing(
        self, action: str, path: bytes, found: int, status: os.stat_result, source: bytes = b""
    ) -> bool:
        """Returns whether the guard has put a copy in the file's place."""
        is_shared = status.st_nlink > 1 and action in ("write", "touch")
        may_be_lost = action != "touch" and _identity(path, status) not in self._made
        matters = stat.S_ISREG(status.st_mode) and (is_shared or may_be_lost)
        if self._is_watched(path) or (matters and self._is_users(path)):
            return self._ask(action, path, found, source)
        self._note(path, found)
        return False

    def _before_naming(self, action: str, found: int, path: bytes) -> None:
        self._note(source := real_path(found), found)
        self._note(path, found)
        leaves = self._is_users(source) and not self._is_users(path)
        enters = self._is_users(path) and not self._is_users(source)
        if leaves or (enters and os.path.isdir(found)):
            # Programs then copy, one guarded file at a time, as they do between disks.
            raise refusal(errno.EXDEV)
        # Snapshots do not look into caches, and a folder may hold anything.
        is_cached = b"cache" in path and os.path.dirname(path) != os.path.dirname(source)
        may_hide = is_cached or os.path.isdir(found)
        if self._is_watched(source) | self._is_watched(path) or (may_hide and self._is_users(path)):
            self._ask(action, path, found, source)

    def _note(self, path: bytes, found: int) -> None:
        """Say who changes the path. Installs, with their many files, stay at full speed."""
        is_installed = b"/node_modules/" in path or b"/site-packages/" in path
        if self._tells_all and self._is_users(path) and not is_installed:
            self._ask("note", path, found)

    def _ask(self, action: str, path: bytes, found: int, source: bytes = b"") -> bool:
        """Raises unless the guard agrees, as when the agent has died."""
        ours, theirs = _socket.socketpair()
        try:
            rights = struct.pack("ii", theirs.fileno(), found)
            question = marshal.dumps((action, path, source))
            self._line.sendmsg([question], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
            theirs.close()
            answer = ours.recv(1)
        except OSError:
            answer = b""
        finally:
            ours.close()
            theirs.close()
        if answer not in (ALLOWED, REPLACED):
            raise refusal()
        return answer == REPLACED


def _may_be_secret(path: bytes) -> bool:
    return path.rpartition(b"/")[2][:4].lower() == b".env"


def _identity(path: bytes, status: os.stat_result) -> tuple[bytes, int]:
    """With the name, since another file may get the inode; without the folder, which may move."""
    return os.path.basename(path), status.st_ino


def _listable(mode: int) -> int:
    """A folder that can be entered but not listed would hide its files from the snapshots."""
    return mode & 0o3777 | (stat.S_IRUSR if mode & stat.S_IXUSR else 0)


def _path_in(parent: int, name: bytes) -> bytes:
    return os.path.join(real_path(parent), name.rstrip(b"/"))


def _entry(caller: Caller, parent: int, name: bytes) -> int:
    return caller.hold(os.open(name.rstrip(b"/"), os.O_PATH | os.O_NOFOLLOW, dir_fd=parent))


def _exists(parent: int, name: bytes) -> bool:
    try:
        os.lstat(name.rstrip(b"/"), dir_fd=parent)
    except FileNotFoundError:
        return False
    return True


def _link_target(parent: int, name: bytes) -> bytes:
    try:
        return os.readlink(name, dir_fd=parent)
    except OSError:
        return b""
