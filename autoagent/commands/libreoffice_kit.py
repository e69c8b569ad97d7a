"""Converts one file through LibreOffice's library. It runs in the sandbox, as a program.

`soffice` will not start without a Unix socket, which Landlock's sandbox cannot grant safely.
"""

import os
import sys
from ctypes import CDLL, CFUNCTYPE, POINTER, RTLD_GLOBAL, c_char_p, c_int, c_void_p, cast
from pathlib import Path
from typing import Any

# Places in the tables of functions in LibreOfficeKit.h, which only ever grow at their ends.
_LOAD = _SAVE_AS = 2


def _call(owner: int, place: int, returns: Any, *texts: str) -> Any:
    function = cast(owner, POINTER(POINTER(c_void_p)))[0][place]
    signature = CFUNCTYPE(returns, c_void_p, *[c_char_p] * len(texts))
    return signature(function)(owner, *map(os.fsencode, texts))


def main(programs: str, profile: str, source: str, target: str, options: str) -> int:
    names = ("libmergedlo.so", "libsofficeapp.so")
    library = next(path for name in names if (path := Path(programs, name)).exists())
    start = CDLL(str(library), RTLD_GLOBAL).libreofficekit_hook_2
    start.restype = c_void_p
    kit = start(os.fsencode(programs), os.fsencode(profile))
    if not (document := kit and _call(kit, _LOAD, c_void_p, Path(source).resolve().as_uri())):
        return 1
    saved = Path(target).resolve()
    return 0 if _call(document, _SAVE_AS, c_int, saved.as_uri(), saved.suffix[1:], options) else 1


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # An orderly exit would wait for LibreOffice's threads.
