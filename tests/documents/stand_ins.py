"""Readers that misbehave in one known way. A worker imports this file."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path


def spin(note=None):
    """Never returns from one call into C, which holds the interpreter. It starts a program too."""
    if note:
        helper = subprocess.Popen(["sleep", "100"], stdin=subprocess.DEVNULL)
        Path(f"{note}.draft").write_text(f"{os.getpid()} {helper.pid}")
        os.rename(f"{note}.draft", note)
    re.match("(a+)+b", "a" * 99)


def hold(megabytes):
    held = b"x" * (megabytes * 1_000_000)
    spin()
    return held


def abort_if_refused(megabytes):
    """As C code does when it cannot have the memory that it asks for."""
    try:
        hold(megabytes)
    except MemoryError:
        os.abort()


def crash():
    ctypes.string_at(0)


def surroundings():
    print("A library's warning.", flush=True)
    return dict(os.environ), sys.path
