"""Decides the calls on files that code's supervisors ask about, just before they are made.

It hides the user's secrets, keeps what git would run from changing, has undo store a file that is
about to go, and keeps writes from a hard link's names outside. `guest/files.py` is the other end.
"""

import fcntl
import marshal
import os
import shutil
import socket
import stat
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.settings import Option
from autoagent.sandbox.access import stamp
from autoagent.sandbox.guest.files import ALLOWED, REPLACED
from autoagent.sandbox.view import Access, View
from autoagent.workspace.disk import (
    BULKY_FOLDERS,
    CACHE_FOLDERS,
    open_regular,
    parent_of,
    replacing,
)
from autoagent.workspace.git_files import Part, is_run_by_git, part_of_git, what_it_runs
from autoagent.workspace.own_git import HEAD_LOG
from autoagent.workspace.own_paths import is_untold
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name

_REFUSED = b"n"
_OPEN = stat.S_IRUSR | stat.S_IXUSR
_LONGEST_QUESTION = 1 << 14
_LARGEST_GIT_FILE_BYTES = 10_000_000
_SET_LOCK, _WAIT_FOR_LOCK = 37, 38  # F_OFD_SETLK, F_OFD_SETLKW


class Guard:
    def __init__(
        self,
        view: View,
        workspace: Workspace,
        roots: Sequence[Path],
        note: Callable[[str], None],
    ) -> None:
        """`roots` are the user's folders in the view. `note` takes a refusal, for the model."""
        self._view, self._workspace, self._roots, self._note = view, workspace, roots, note
        self._tracked = {
            path: stamp(path, edits=True)
            for path, access in view.rules.items()
            if access is Access.READ and is_secret_name(path.name)
        }
        self._line: socket.socket | None = None

    def for_guest(
        self,
        also_writable: Sequence[str] = (),
        closed: Sequence[str | Path] = (),
        proc_files: Sequence[str] = (),
        shared_memory: Sequence[Path] = (),
    ) -> dict[str, Any]:
        """Start answering. Returns the arguments of `guest.files.Files`, whose line is yours."""
        self._line, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        threading.Thread(target=self._serve, args=[self._line], daemon=True).start()
        view = self._view
        writable = [path for path, access in view.rules.items() if access is Access.WRITE]
        lists: dict[str, Sequence[str | Path]] = {
            "writable": [*writable, *view.moved, *also_writable, *shared_memory],
            "roots": self._roots,
            "watched": [*self._inner_rules(), *self._workspace.git_files.guarded],
            "closed": closed,
            "proc_files": proc_files,
            "shared_memory": shared_memory,
        }
        if moved := view.relocation:
            for name in ("writable", "roots", "watched"):
                lists[name] = [*lists[name], *(moved.outside(Path(p)) for p in lists[name])]
        encoded = {name: list(map(os.fsencode, paths)) for name, paths in lists.items()}
        # Nobody else writes to a copy.
        tells_all = not moved or self._workspace.watchers.touched_by_code is not None
        return {"line": far_end.detach(), "tells_all": tells_all, **encoded}

    def close(self) -> None:
        if self._line:
            with suppress(OSError):
                self._line.shutdown(socket.SHUT_RDWR)

    def _inner_rules(self) -> list[Path]:
        """What is hidden or read-only in a folder that code may write."""
        return [path for path, _, around in self._view.changes() if around is Access.WRITE]

    def _serve(self, line: socket.socket) -> None:
        with line, suppress(OSError):
            while (message := socket.recv_fds(line, _LONGEST_QUESTION, 2))[0]:
                asker, file = message[1]
                try:
                    action, name, source = marshal.loads(message[0])
                    answer = self._answer(action, name, source, file)
                    with suppress(OSError):
                        os.write(asker, answer)
                finally:
                    os.close(asker)
                    os.close(file)

    def _answer(self, action: str, name: bytes, source: bytes, file: int) -> bytes:
        found = os.fstat(file)
        # The kernel adds this to the path of a file that is open, and has lost its name.
        path = self._real(name if found.st_nlink else name.removesuffix(b" (deleted)"))
        try:
            if action == "note":
                if stat.S_ISREG(found.st_mode):
                    self._workspace.watchers.refuse_unsaved(path)
                self._announce(path, found)
                return ALLOWED
            if action == "opened":
                self._own_while_open(file)
                return ALLOWED
            return self._decide(action, path, self._real(source), found) or ALLOWED
        except (CommandError, AutoagentError) as error:
            self._note(str(error))
        except Exception as error:  # If this thread ended, all code would wait for ever.
            self._note(f'The sandbox could not check "{self._name(path)}": {error}')
        return _REFUSED

    def _real(self, name: bytes) -> Path:
        path, moved = Path(os.fsdecode(name)), self._view.relocation
        return moved.inside(path) if moved else path

    def _decide(self, action: str, path: Path, source: Path, found: os.stat_result) -> bytes | None:
        """`found` is the file at `path`; or at `source`, for a move or a link."""
        secrets = self._workspace.secret_files
        if action in ("create", "write", "move"):
            self._workspace.watchers.written_by_code.add(path)
            if path.name == "HEAD" and path == self._workspace.root / HEAD_LOG:
                self._workspace.own_git.before_logging()
        if action != "read":
            self._workspace.own_git.before_changing(path, source)
        if action == "read":
            self._refuse_if_hidden(path, found)
        elif action in ("move", "link"):
            self._refuse_change("move" if action == "move" else "write", source, found)
            self._refuse_guarded(path)
            self._refuse_planting(action, path, source)
            self._before_hiding(source, path)
            if stat.S_ISDIR(found.st_mode):
                self._announce_move(source, path)
            if is_secret_name(path.name):
                secrets.note_own(found)
        elif action in ("create", "mkdir", "symlink"):
            self._refuse_guarded(path)
            self._refuse_planting(action, path, source)
        else:
            self._refuse_change(action, path, found)
            if action == "touch" and stat.S_ISREG(found.st_mode):
                self._workspace.watchers.refuse_unsaved(path)
            self._announce(path, found)
            if stat.S_ISREG(found.st_mode) and found.st_nlink:
                return self._prepare_change(action, path, source, found)
        return None

    def _announce(self, path: Path, found: os.stat_result) -> None:
        if not is_untold(str(path)):
            # What changed in a closed folder comes to light when it is opened.
            is_closed = stat.S_ISDIR(found.st_mode) and found.st_mode & _OPEN != _OPEN
            self._workspace.own_paths.note(path, with_contents=is_closed)
            self._workspace.watchers.touch(path)

    def _announce_move(self, source: Path, path: Path) -> None:
        """To move a folder is to change all that is in it."""
        for folder in (source, path):
            self._workspace.own_paths.note(folder, with_contents=True)
        if self._workspace.watchers.touched_by_code is None:
            return
        self._workspace.watchers.refuse_unsaved(source)
        for top, folders, files in os.walk(source):
            for old in (Path(top, name) for name in (*folders, *files)):
                self._workspace.watchers.touch(old)
                self._workspace.watchers.touch(path / old.relative_to(source))
            folders[:] = [name for name in folders if name not in ("node_modules", "site-packages")]

    def _prepare_change(
        self, action: str, path: Path, source: Path, found: os.stat_result
    ) -> bytes | None:
        if action != "touch" or found.st_nlink > 1:
            self._workspace.before_losing(path)
        if action == "replace":
            self._pass_on_owner(found, source)
        elif action != "remove":
            if is_secret_name(path.name):
                self._workspace.secret_files.note_own(found)
            if found.st_nlink > 1:
                return self._prepare_links(path, found)
        return None

    def _own_while_open(self, file: int) -> None:
        """A lock goes with the descriptor that code gets, and so tells us when that is closed."""
        secrets, found = self._workspace.secret_files, os.fstat(file)
        secrets.note_own(found)
        with suppress(OSError):
            fcntl.fcntl(file, _SET_LOCK, _far_byte(fcntl.F_WRLCK))
            waiter = os.open(f"/proc/self/fd/{file}", os.O_RDONLY | os.O_NONBLOCK)
            secrets.note_own(found, is_open=True)

            def wait() -> None:
                with suppress(OSError):
                    fcntl.fcntl(waiter, _WAIT_FOR_LOCK, _far_byte(fcntl.F_RDLCK))
                os.close(waiter)
                secrets.note_closed(found)

            threading.Thread(target=wait, daemon=True).start()

    def _before_hiding(self, source: Path, path: Path) -> None:
        """In a folder that tools fill, a `.env` may be deleted, and in a cache nothing is seen."""
        entered = BULKY_FOLDERS & {*self._parts(path)} - {*self._parts(source), ".git"}
        for top, _, names in os.walk(source) if entered else ():
            for file in (Path(top, name) for name in names):
                self._refuse_if_hidden(file, file.lstat())
                if entered & CACHE_FOLDERS:
                    self._workspace.before_losing(file)
        if entered & CACHE_FOLDERS:
            self._workspace.before_losing(source)

    def _parts(self, path: Path) -> tuple[str, ...]:
        roots = [root for root in self._roots if path.is_relative_to(root)]
        return path.relative_to(roots[0]).parts if roots else ()

    def _name(self, path: Path) -> str:
        root = self._workspace.root
        return self._workspace.relative(path) if path.is_relative_to(root) else str(path)

    def _root_of(self, path: Path) -> Path:
        return next(root for root in self._roots if path.is_relative_to(root))

    def _is_hidden(self, path: Path, found: os.stat_result) -> bool:
        if not stat.S_ISREG(found.st_mode):
            return self._view.access(path) is Access.NONE
        if stand_in := self._view.stand_ins.get(path):
            return not os.path.samestat(found, stand_in.stat())
        if path in self._tracked:
            return self._tracked[path] != stamp(path, edits=True)
        secrets = self._workspace.secret_files
        return self._view.access(path) is Access.NONE or secrets.is_users(path, found)

    def _refuse_if_hidden(self, path: Path, found: os.stat_result) -> None:
        if self._is_hidden(path, found):
            raise CommandError(
                f'"{self._name(path)}" holds the user\'s secrets, and is hidden from code. They '
                f"can give code a variable with {Option('env', 'NAME')}."
            )

    def _refuse_change(self, action: str, path: Path, found: os.stat_result) -> None:
        # Some packages ship a .env, and must still be removable.
        if action != "remove" or BULKY_FOLDERS.isdisjoint(self._parts(path)[:-1]):
            self._refuse_if_hidden(path, found)
        self._refuse_guarded(path, with_contents=action == "move")
        part = part_of_git(path)
        if (action, part) in (("write", Part.HOOK), ("touch", Part.HOOK), ("write", Part.SETTINGS)):
            raise self._run_by_git(path)

    def _refuse_guarded(self, path: Path, *, with_contents: bool = False) -> None:
        """`with_contents` also refuses a folder for what it holds, which would move with it."""
        git_files = self._workspace.git_files
        if git_files.guards(path):
            raise CommandError(git_files.why_guarded(path, self._name(path)))
        if self._view.access(path) is not Access.WRITE:
            if self._workspace.is_protected(self._name(path)):
                raise CommandError(
                    f'"{self._name(path)}" cannot be changed: the user gave {Option("protect")}.'
                )
            raise CommandError(f'"{self._name(path)}" is read-only to code.')
        for inner in (*self._inner_rules(), *git_files.guarded) if with_contents else ():
            if path in inner.parents and os.path.lexists(inner):
                raise CommandError(
                    f'"{self._name(path)}" cannot be moved, as it holds '
                    f'"{self._name(inner)}", which code may not change.'
                )

    def _refuse_planting(self, action: str, path: Path, source: Path) -> None:
        """Code may make repositories and work in them, but not give them anything to run."""
        part, is_users = part_of_git(path), self._workspace.git_files.is_in_users(path)
        if action == "move" and os.path.isdir(source):
            # A folder's contents were checked only if it was the same part of git before.
            is_planted = part not in (None, part_of_git(source))
        elif action in ("move", "link") and part is Part.SETTINGS:
            return self._vet(source, path)
        elif action == "create" and part is Part.SETTINGS:
            is_planted = is_users  # A copy of a repository is looked over after the call.
        elif action == "mkdir":
            is_planted = part is Part.HOOK
        else:
            is_planted = part not in (None, Part.POINTER)
        if is_planted:
            raise self._run_by_git(path)
        return None

    def _vet(self, draft: Path, path: Path) -> None:
        """Git writes a config file under another name, and then renames it."""
        if not any(map(draft.is_relative_to, self._roots)):
            raise self._run_by_git(path)
        root, old = self._root_of(path), b""
        with suppress(FileNotFoundError), open_regular(root, path) as file:
            old = file.read(_LARGEST_GIT_FILE_BYTES)
        with open_regular(self._root_of(draft), draft) as file:
            new, mode = file.read(_LARGEST_GIT_FILE_BYTES), os.fstat(file.fileno()).st_mode
        if added := what_it_runs(path, new) - what_it_runs(path, old):
            raise self._run_by_git(path, f" ({min(added)[0]})")
        # Written anew, since code could still have the draft open.
        with replacing(self._root_of(draft), draft, stat.S_IMODE(mode)) as file:
            file.write(new)

    def _run_by_git(self, path: Path, what: str = "") -> CommandError:
        return CommandError(
            f'Code may not put this in "{self._name(path)}"{what}: the user\'s own git would run '
            "it, outside the sandbox. For one command, use git -c KEY=VALUE."
        )

    def _prepare_links(self, path: Path, found: os.stat_result) -> bytes | None:
        """Code gets a copy, with only those of the file's names that it may change."""
        workspace, links = self._workspace, self._workspace.hard_links
        others = links.others(path, lambda other: self._refuse_change("write", other, found))
        for other in others:
            workspace.before_losing(other)
            self._announce(other, found)
        if others and links.has_made(found):
            return None
        root, mode = self._root_of(path), stat.S_IMODE(found.st_mode)
        with (
            links.following(path, others),
            open_regular(root, path) as old,
            replacing(root, path, mode) as new,
        ):
            shutil.copyfileobj(old, new)
            new.flush()
            os.utime(new.fileno(), ns=(found.st_atime_ns, found.st_mtime_ns))
        return REPLACED

    def _pass_on_owner(self, old: os.stat_result, new: Path) -> None:
        """For `sed -i` and its like, which edit a file by putting another in its place."""
        with suppress(OSError, StopIteration), parent_of(self._root_of(new), new) as folder:
            found = os.lstat(new.name, dir_fd=folder)
            is_draft = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
            is_codes = found.st_uid == os.geteuid() and not is_run_by_git(str(new))
            if is_draft and is_codes and (found.st_uid, found.st_gid) != (old.st_uid, old.st_gid):
                os.chown(new.name, old.st_uid, old.st_gid, dir_fd=folder, follow_symlinks=False)


def _far_byte(kind: int) -> bytes:
    """A `struct flock` for a byte that no program uses."""
    return struct.pack("hhqqi4x", kind, os.SEEK_SET, 2**62, 1, 0)
