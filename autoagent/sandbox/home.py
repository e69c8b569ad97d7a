"""The home folder that code sees. Code has had it before, so no link in it is ever followed."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autoagent.workspace.disk import parent_of, replacing


def link_into(home: Path, links: Mapping[str, Path]) -> None:
    for name, target in links.items():
        with suppress(OSError), parent_of(home, home / name, make=True) as folder:
            os.symlink(target, Path(name).name, dir_fd=folder)


def show_allowed(home: Path, user_home: Path, allowed: Sequence[Path]) -> None:
    """Toolchains look for themselves under ~, so what the user allowed there appears there."""
    links = {
        str(path.relative_to(user_home)): path
        for path in allowed
        if user_home in path.parents and not set(path.parents) & set(allowed)
    }
    record = home.with_name("home-links.json")
    with suppress(OSError, ValueError):
        for name in json.loads(record.read_text()).keys() - links.keys():  # Of an earlier run.
            with suppress(OSError), parent_of(home, home / name) as folder:
                os.unlink(Path(name).name, dir_fd=folder)
    if links or record.exists():
        record.write_text(json.dumps(dict.fromkeys(links)))
    for name in links:
        # An earlier run's own folder of that name would hide the user's.
        with suppress(OSError), parent_of(home, home / name) as folder:
            if not (home / name).is_symlink():
                own, aside = Path(name).name, f"{Path(name).name}.{os.urandom(3).hex()}"
                os.rename(own, aside, src_dir_fd=folder, dst_dir_fd=folder)
    link_into(home, links)


def write_settings(home: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        with suppress(OSError):
            if not (home / name).is_symlink():
                with replacing(home, home / name, None) as file:
                    file.write(text.encode())


def pnpm_store(shell: Mapping[str, str], user_home: Path) -> Path:
    """Where the user's pnpm has its store. It refuses a node_modules that names another."""
    data = Path(shell.get("XDG_DATA_HOME") or user_home / ".local/share")
    return Path(shell.get("PNPM_HOME") or data / "pnpm") / "store"


def pnpm_settings(store: Path) -> dict[str, str]:
    return {
        ".config/pnpm/rc": f"store-dir={store}\n",
        ".config/pnpm/config.yaml": f"storeDir: {json.dumps(str(store))}\n",
    }
