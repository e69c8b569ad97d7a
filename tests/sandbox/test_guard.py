"""Code's calls on files are made for it. It must not be able to tell, but for what is refused."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from autoagent.sandbox import confinement
from autoagent.sandbox.confinement import Sandbox
from tests.sandbox.sandboxes import METHODS, confined, shell

pytestmark = pytest.mark.parametrize("method", METHODS)
KEY = "hush-0123456789"


@pytest.fixture
def sandbox(tmp_path, method):
    with closing(confined(tmp_path, method)) as services:
        assert services.get(Sandbox).has_guard
        yield services.get(Sandbox)


def python(sandbox, code, *args):
    return sandbox.run([str(sandbox.python), "-c", code, *args], 60, lambda: None)


def test_calls_end_as_they_do_without_a_sandbox(sandbox, tmp_path):
    code = (Path(__file__).parent / "file_calls.py").read_text()
    free = subprocess.check_output([sys.executable, "-c", code, tmp_path / "free"], text=True)
    assert python(sandbox, code, "guarded").output.splitlines() == free.splitlines()


def test_pipes_descriptors_and_new_programs_work(sandbox):
    script = """
    cat <(echo 1); echo 2 >/dev/stdout; echo 3 | cat /dev/stdin
    mkfifo pipe; echo 4 >pipe & cat pipe; wait
    for n in $(seq 30); do cp /bin/echo run$n && ./run$n -n || exit; done
    touch $TMPDIR/5; mv $TMPDIR/5 .; mkdir $TMPDIR/6; mv $TMPDIR/6 .; ls -d 5 6
    """
    result = shell(sandbox, script)
    assert (result.output.split(), result.failure) == (list("123456"), None)


def test_a_program_on_a_terminal_can_open_it(sandbox):
    process = sandbox.start(sandbox.shell("echo seen >/dev/tty"), terminal=True)
    assert process.finish(confinement.Timer(30, lambda: None)).output.strip() == "seen"


def test_the_supervisor_opens_nothing_of_its_own_for_code(sandbox):
    code = """if True:
    import os
    os.symlink(f"/proc/{os.getppid()}", "ours")
    for top in (f"/proc/{os.getppid()}", f"//proc/{os.getppid()}", "ours", "/./proc/self"):
        for name in ("mem", "environ", "fd/0", "cwd/etc/passwd"):
            try:
                print(os.readlink(f"/proc/self/fd/{os.open(f'{top}/{name}', os.O_RDONLY)}"))
            except OSError:
                pass
    print(os.getpid())"""
    *opened, pid = python(sandbox, code).output.split()
    assert [path for path in opened if not path.startswith((f"/proc/{pid}/", "/dev/null"))] == []


def test_swapping_a_path_during_the_call_does_not_reach_a_secret(sandbox):
    shell(sandbox, "echo plain >.any")
    (sandbox.root / ".env").write_text(KEY)
    code = """if True:
    import ctypes, os, threading
    path, libc, seen = ctypes.create_string_buffer(b".any"), ctypes.CDLL(None), set()
    def swap():
        while True:
            libc.strcpy(path, b".env"), libc.strcpy(path, b".any")
    threading.Thread(target=swap, daemon=True).start()
    for _ in range(500):
        if (file := libc.open(path, 0)) >= 0:
            seen.add(os.read(file, 99)), os.close(file)
    print(seen)"""
    assert python(sandbox, code).output.strip() == r"{b'plain\n'}"


def test_a_python_without_pidfd_open_will_do(method, monkeypatch):
    from autoagent.sandbox.landlock import has_loopback

    monkeypatch.delattr(os, "pidfd_open", raising=False)
    assert has_loopback()
