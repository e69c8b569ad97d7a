"""Unix sockets between code's own processes, as Python's pools and managers need.

They work only in the sandbox's private folders. Anywhere else, a socket may be Docker's or an SSH
agent's, which would act on the code's behalf. Each call is made here, on what was checked.
"""

import _socket
import errno
import os

from .callers import AT_FDCWD, Caller, handle_of, real_path, refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .files import Files


def bind(sock: _socket.socket, address: bytes, caller: Caller, files: "Files") -> None:
    """Hold the lock on files, so that no folder on the way is swapped for a link."""
    folder, name = caller.parent(AT_FDCWD, _path(address))
    _refuse_unless_private(folder, files)
    os.umask(caller.umask)
    try:
        # By its path, not by the folder's descriptor: programs ask a socket for its address.
        sock.bind(os.path.join(real_path(folder), name))
    except OSError as error:
        raise refusal(error.errno or errno.ENAMETOOLONG) from None


def connect(sock: _socket.socket, address: bytes, caller: Caller, files: "Files") -> None:
    if error := sock.connect_ex(handle_of(find(address, caller, files))):
        raise refusal(error)


def find(address: bytes, caller: Caller, files: "Files") -> int:
    """Raises unless something that code may connect to is there."""
    _refuse_unless_private(found := caller.find(AT_FDCWD, _path(address)), files)
    return found


def _path(address: bytes) -> bytes:
    if not (path := address[2:].partition(b"\0")[0]):
        raise refusal()  # An abstract name, which lies in no folder.
    return path


def _refuse_unless_private(found: int, files: "Files") -> None:
    # Folders of the machine may be shown, read-only, inside the private /tmp.
    if not files.is_private(real_path(found)) or os.fstatvfs(found).f_flag & os.ST_RDONLY:
        raise refusal()
