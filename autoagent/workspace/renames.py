"""Renames that replace nothing unseen. Python has no call for them, and some disks have none."""

import ctypes
import errno
import os
import sys

_IS_MAC = sys.platform == "darwin"
_EXCHANGE, _IF_FREE = 2, 4 if _IS_MAC else 1
_CALL = getattr(ctypes.CDLL(None, use_errno=True), "renameatx_np" if _IS_MAC else "renameat2", None)


def exchange(folder: int, source: str, target: str) -> bool:
    """Swap two names in one move. False if the disk cannot, and has replaced `target`."""
    return _rename(folder, source, target, _EXCHANGE)


def rename_if_free(folder: int, source: str, target: str) -> None:
    _rename(folder, source, target, _IF_FREE)


def _rename(folder: int, source: str, target: str, flag: int) -> bool:
    if _CALL and _CALL(folder, os.fsencode(source), folder, os.fsencode(target), flag) == 0:
        return True
    if _CALL and (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code))
    os.replace(source, target, src_dir_fd=folder, dst_dir_fd=folder)
    return False
