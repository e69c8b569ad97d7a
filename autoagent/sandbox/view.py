"""Which files code can see, whatever the method that enforces it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from glob import glob
from pathlib import Path

from autoagent.core.relocation import Relocation

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /sys/devices/system/cpu"
# Xcode's tools refuse to start unless they can read that its licence was accepted.
_MACOS = """
    /System/Library /Library/Apple /Library/Developer /Library/Fonts /Library/Frameworks
    /Library/Java /Library/Perl /Library/Ruby /Applications/Xcode*.app
    /Library/Preferences/com.apple.dt.Xcode.plist /opt/homebrew /opt/local
    /private/var/db/timezone /private/etc/paths /private/etc/paths.d
"""
MACOS_DATA = ("/opt/homebrew/var", "/usr/local/var", "/opt/local/var")
"""Where Homebrew and MacPorts keep the user's databases and logs."""
_SELECTED_XCODE = "/private/var/db/xcode_select_link"
# Named one by one, as /etc also holds password hashes, host keys and tokens for registries.
# LibreOffice's oo-ldap.xcd may hold a password too.
_ETC = """
    alternatives ca-certificates* crypto-policies fonts gai.conf group host.conf hosts java*
    ld.so.* ld-musl* locale.alias localtime magic matplotlibrc maven/m2.conf
    maven/logging mime.types apache*/mime.types httpd/mime.types httpd/conf/mime.types
    nsswitch.conf *-release debian_version passwd perl pki/ca-trust pki/tls/certs protocols python3*
    R resolv.conf services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo texmf timezone
    libreoffice/sofficerc libreoffice/psprint.conf libreoffice/registry/[!o]*
"""


class Access(Enum):
    NONE = 0
    READ = 1
    WRITE = 2


@dataclass
class View:
    """Rules on real paths. The rule nearest above a file decides; with none, it is hidden."""

    rules: dict[Path, Access] = field(default_factory=dict)
    links: dict[Path, Path] = field(default_factory=dict)
    """Other spellings of paths that have a rule, such as /bin for /usr/bin."""
    stand_ins: dict[Path, Path] = field(default_factory=dict)
    """For a hidden file, another to show in its place, where the method can."""
    moved: dict[Path, Path] = field(default_factory=dict)
    """For a hidden path, a writable folder to show there, where the method can."""
    absent: list[Path] = field(default_factory=list)
    """What code may not make, where the method can have a rule for a path that is not there."""
    relocation: Relocation | None = None
    """A copy that is also to be shown at the path of its original."""

    def set(self, access: Access, paths: Iterable[Path]) -> None:
        for path in paths:
            if os.path.exists(path):
                real = Path(os.path.realpath(path))
                self.rules[real] = access
                if real != path and access is not Access.NONE:
                    self.links[path] = real

    def access(self, path: Path) -> Access:
        """What code may do with a real path."""
        while (access := self.rules.get(path)) is None:
            if (parent := path.parent) == path:
                return Access.NONE
            path = parent
        return access

    def can_read(self, path: Path) -> bool:
        return self.access(Path(os.path.realpath(path))) is not Access.NONE

    def changes(self) -> Iterator[tuple[Path, Access, Access]]:
        """Each rule that differs from the one around it, outermost first, with that one."""
        for path in sorted(self.rules, key=lambda p: p.parts):
            around = Access.NONE if path == path.parent else self.access(path.parent)
            if self.rules[path] is not around:
                yield path, self.rules[path], around

    def paths(self, access: Access) -> list[Path]:
        return [path for path, given, _ in self.changes() if given is access]

    def copy(self) -> "View":
        tables = (dict(self.links), dict(self.stand_ins), dict(self.moved))
        return View(dict(self.rules), *tables, self.absent, self.relocation)


def system_paths() -> list[Path]:
    patterns = [*_SYSTEM.split(), *_MACOS.split(), *(f"/etc/{name}" for name in _ETC.split())]
    # It may have any name. Its tools load libraries from all over the bundle.
    xcode = [p for p in Path(os.path.realpath(_SELECTED_XCODE)).parents if p.suffix == ".app"]
    return [*(Path(path) for pattern in patterns for path in glob(pattern)), *xcode]
