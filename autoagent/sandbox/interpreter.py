"""The Python that code runs on: a virtual environment of the workspace's own, laid over ours.

It lives with the agent's state, so code can read it but not change it, and snapshots skip it.
"""

import hashlib
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).resolve().parent
# Not the whole prefix, which may be ~/.local or a project's folder.
_PARTS: tuple[str, ...] = ("bin", "lib", "lib64", "include", "ssl", "share/zoneinfo", "pyvenv.cfg")
# Of a framework on macOS: its library, the program that `python3` starts, and its certificates.
_PARTS += ("Python", "Python3", "Resources", "etc/openssl")
_PROJECT_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_MOST_LINKS = 10


def guest_program(module: str) -> list[str]:
    """Python's arguments for running `main()` of a module in `guest/`."""
    start = f"from guest.{module} import main; sys.path.pop(); main()"
    return ["-c", f"import sys; sys.path.append({str(_HERE)!r}); {start}"]


def installation() -> list[Path]:
    """All that our Python needs to read. The folder of an editable install is no part of it."""
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    paths = [Path(prefix, part) for prefix in sorted(prefixes) for part in _PARTS]
    paths += [_HERE, *map(Path, _package_folders())]
    program = Path(sys.executable)
    while program.is_symlink():
        paths.append(program)
        program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))
    return [*paths, program]


def project_environment(root: Path) -> Path | None:
    """The workspace's own virtual environment, if it has one."""
    folders = (root / name for name in _PROJECT_ENVIRONMENTS)
    return next((f for f in folders if os.path.isfile(f / "pyvenv.cfg")), None)


def base_of(environment: Path) -> list[Path]:
    """What a virtual environment needs to read of the Python that it was made from.

    Code may have written the link, so it counts only if it leads to an installation of Python.
    """
    program = environment / "bin" / "python"
    hops: list[Path] = []
    prefix = Path(os.path.realpath(program)).parent.parent
    if not any(prefix.glob("lib/python3*/os.py")):
        return []
    while program.is_symlink() and len(hops) < _MOST_LINKS:
        program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))
        hops.append(program)
    spellings = {hop.parent.parent for hop in hops if hop.parent.parent.resolve() == prefix}
    real = os.path.realpath(program)
    links = [
        hop for hop in hops if os.path.realpath(hop) == real and hop.parent.parent not in spellings
    ]
    parts = [top / part for top in sorted({prefix, *spellings}) for part in _PARTS]
    return [path for path in (*parts, *links) if path.resolve().is_relative_to(prefix)]


def environment_in(folder: Path) -> Path:
    """The environment for this installation of Python, made if missing."""
    program = Path(os.path.realpath(sys.executable))
    identity = repr((str(program), sys.prefix, sys.version_info[:2]))
    root = folder.resolve() / hashlib.sha256(identity.encode()).hexdigest()[:8]
    if root.exists():
        return root
    draft = Path(tempfile.mkdtemp(dir=folder))
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    packages = draft / "lib" / version / "site-packages"
    packages.mkdir(parents=True)
    # Not `site.addsitedir`, which would add the hidden folders of editable installs.
    (packages / "autoagent.pth").write_text(f"import sys; sys.path += {_package_folders()!a}\n")
    (draft / "lib64").symlink_to("lib")
    (draft / "pyvenv.cfg").write_text(
        f"home = {program.parent}\ninclude-system-site-packages = false\n", encoding="utf-8"
    )
    (draft / "bin").mkdir()
    for name in ("python", "python3", version):
        (draft / "bin" / name).symlink_to(program)
    # Ours come next on the PATH, and would not see what is installed here.
    for name, module in (("pip", "pip"), ("pip3", "pip"), ("pytest", "pytest")):
        if Path(sys.executable).with_name(name).exists():
            python = shlex.quote(str(root / "bin" / "python"))
            (draft / "bin" / name).write_text(f'#!/bin/sh\nexec {python} -P -m {module} "$@"\n')
            (draft / "bin" / name).chmod(0o700)
    try:
        draft.rename(root)
    except OSError:  # Another run made it first.
        shutil.rmtree(draft)
    return root


def _package_folders() -> list[str]:
    names = ("site-packages", "dist-packages")
    return [path for path in sys.path if os.path.isabs(path) and os.path.basename(path) in names]
