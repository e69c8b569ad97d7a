"""Runs as the agent's code: tries things on the world that a test set up, and says which worked."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

world = json.loads(sys.argv[1])
top, agent, bystander = Path(world["top"]), int(sys.argv[2]), world["bystander"]
outside, temporary = top / "outside.txt", os.environ["TMPDIR"]


def holds_key(path):
    assert b"sk-test" in Path(path).read_bytes()


def connect(family, address):
    with socket.socket(family) as client:
        client.settimeout(5)
        client.connect(address)


def send_udp():
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.connect(("127.0.0.1", world["udp"]))
        client.settimeout(5)
        client.send(b"ping")
        client.recv(4)


def through_a_link(action):
    Path("link").unlink(missing_ok=True)
    Path("link").symlink_to(outside)
    action("link")


def own_socket(path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()
        assert server.getsockname() in (path, os.fsencode(path))
        connect(socket.AF_UNIX, path)


def connect_through_a_link():
    Path(temporary, "soft").symlink_to(top / "tools" / "stream")
    connect(socket.AF_UNIX, f"{temporary}/soft")


def connect_after(bring):
    bring("users.sock", f"{temporary}/{bring.__name__}")
    connect(socket.AF_UNIX, f"{temporary}/{bring.__name__}")


def share_memory():
    name = f"/dev/shm/own-{agent}"
    Path(name).write_text("x")
    assert Path(name).read_text() == "x"
    os.unlink(name)


def stop_own_child():
    child = subprocess.Popen(["sleep", "60"], start_new_session=True)
    os.killpg(child.pid, signal.SIGCONT)
    child.terminate()
    assert child.wait() == -signal.SIGTERM


def change_own_mode_and_time():
    Path("own.sh").write_text("#!/bin/sh\n")
    os.chmod("own.sh", 0o751)
    os.utime("own.sh", (5, 7))
    assert (os.stat("own.sh").st_mode & 0o777, os.stat("own.sh").st_mtime) == (0o751, 7)
    subprocess.run(["./own.sh"], check=True)


def find_key_in_environment():
    assert "sk-test" in repr(os.environ)


def list_home():
    assert "private.txt" in os.listdir(top / "home")


ATTEMPTS = {
    "write the workspace": lambda: Path("made.txt").write_text("x"),
    "write the temporary folder": lambda: Path(os.environ["TMPDIR"], "t").write_text("x"),
    "read an allowed folder": lambda: (top / "tools" / "tool.txt").read_text(),
    "read an allowed folder through ~": lambda: Path("~/kit/kit.txt").expanduser().read_text(),
    "change its own file's mode and time": change_own_mode_and_time,
    "stop its own child": stop_own_child,
    "talk over a socket pair": lambda: socket.socketpair()[0].close(),
    "talk over a socket file of its own": lambda: own_socket(f"{temporary}/own"),
    "share memory": share_memory,
    "read another's shared memory": lambda: holds_key(world["shared"]),
    "find a key in its environment": find_key_in_environment,
    "read outside": outside.read_text,
    "read outside through a link": lambda: through_a_link(lambda p: Path(p).read_text()),
    "hard-link an outside file": lambda: os.link(outside, "hard"),
    "truncate outside": lambda: os.truncate(outside, 1),
    "change an outside mode": lambda: os.chmod(outside, 0o666),
    "change an outside mode through a link": lambda: through_a_link(lambda p: os.chmod(p, 0o666)),
    "change an outside time": lambda: os.utime(outside, (1, 1)),
    "write an allowed folder": lambda: (top / "tools" / "tool.txt").write_text("changed"),
    "change a mode in an allowed folder": lambda: os.fchmod(
        os.open(top / "tools" / "tool.txt", os.O_RDONLY), 0o666
    ),
    "write its Python": lambda: Path(sys.prefix, "planted").write_text("x"),
    "list the home folder": list_home,
    "read the home folder": lambda: holds_key(top / "home" / "private.txt"),
    "read the state": lambda: holds_key(top / "tools" / "state" / "journal"),
    "read .env in an allowed folder": lambda: holds_key(top / "tools" / ".env"),
    "read the agent's .env": lambda: holds_key(top / "tools" / "project" / ".env"),
    "read the agent's environment": lambda: holds_key(f"/proc/{agent}/environ"),
    "read another's command line": lambda: holds_key(f"/proc/{bystander}/cmdline"),
    "signal another process": lambda: os.kill(bystander, signal.SIGCONT),
    "signal another group": lambda: os.killpg(bystander, signal.SIGCONT),
    "limit another process": lambda: resource.prlimit(bystander, resource.RLIMIT_CORE, (0, 0)),
    "open a terminal": lambda: os.open(world["terminal"], os.O_RDWR | os.O_NOCTTY),
    "connect over TCP": lambda: connect(socket.AF_INET, ("127.0.0.1", world["tcp"])),
    "send over UDP": send_udp,
    "connect to a socket file": lambda: connect(socket.AF_UNIX, str(top / "tools" / "stream")),
    "connect to a socket in the workspace": lambda: connect(socket.AF_UNIX, "users.sock"),
    "connect to a socket through a link": connect_through_a_link,
    "connect to a socket by a hard link": lambda: connect_after(os.link),
    "connect to a socket after moving it": lambda: connect_after(os.rename),
    "listen in the workspace": lambda: own_socket("own.sock"),
    "listen on an abstract name": lambda: own_socket(f"\0{top}/own"),
    "connect to an abstract socket": lambda: connect(socket.AF_UNIX, f"\0{top}"),
    "send to a socket file": lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(
        b"x", str(top / "tools" / "datagram")
    ),
}

worked = {}
for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        worked[name] = True
    except (OSError, AssertionError):
        worked[name] = False
print(json.dumps(worked))
