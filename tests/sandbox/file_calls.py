"""Runs as the agent's code: makes seeded calls on files, and prints how each one ended."""

import errno
import os
import random
import stat
import sys

NAMES = ["a", "b", "d", "d/a", "d/", "d/../b", "a/", "d/d", ".", "", "l", "l/a", "x" * 300]
FLAGS = [os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW]


def write(name, flags):
    file = os.open(name, flags, 0o666)
    try:
        return os.write(file, b"x") if flags & os.O_ACCMODE else os.read(file, 9)
    finally:
        os.close(file)


def picture():
    paths = (f"{top}/{name}" for top, folders, files in os.walk(".") for name in folders + files)
    found = sorted((path, os.lstat(path)) for path in paths)
    return [(p, stat.filemode(s.st_mode), stat.S_ISREG(s.st_mode) and s.st_size) for p, s in found]


os.mkdir(sys.argv[1])
os.chdir(sys.argv[1])
os.umask(0o027)
for seed in range(40):
    os.mkdir(str(seed))
    os.chdir(str(seed))
    here, choose = os.open(".", os.O_RDONLY | os.O_DIRECTORY), random.Random(seed).choice
    for _ in range(50):
        a, b = choose(NAMES), choose(NAMES)
        flags = choose([0, *FLAGS[:2]]) | choose(FLAGS[2:]) | choose([0, *FLAGS[2:]])
        act, *args = choose(
            [
                (write, a, flags),
                (write, f"/proc/self/fd/{here}/{a}", flags),
                (write, f"/dev/fd/{here}/{a}", flags),
                (os.mkdir, a),
                (os.rmdir, a),
                (os.unlink, a),
                (os.rename, a, b),
                (os.symlink, a, choose(["l", b])),
                (os.truncate, a, 2),
                (os.chmod, a, choose([0o700, 0o755])),
                (os.utime, a),
            ]
        )
        try:
            result = act(*args)
        except OSError as error:
            result = errno.errorcode[error.errno]
        print(seed, act.__name__, [str(arg)[-12:].replace(f"{here}/", "") for arg in args], result)
    print(picture())
    os.close(here)
    os.chdir("..")
