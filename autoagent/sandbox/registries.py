"""The package registries that the user's tools are set to, without the logins for them.

Only the user's own settings count. A repository's could name any host, and code can write them.
"""

import configparser
import json
import netrc
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from autoagent.web.domains import Domain

_PYPI, _NPM, _CRATES = "https://pypi.org", "https://registry.npmjs.org", "https://index.crates.io"
# Where the public registries keep their files, and their other names.
_COMPANIONS = {
    "pypi.org": ("files.pythonhosted.org",),
    "registry.npmjs.org": ("registry.yarnpkg.com",),
    "index.crates.io": ("static.crates.io", "crates.io"),
}
CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
_PIP_ADDRESSES = ("index-url", "extra-index-url", "find-links")
_UV_ADDRESSES = (
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
)
_PAGES_SAMPLED = 20
_NPM_LOGIN = re.compile(r"//([^/:]+).*:(?:_auth|_authToken|_password)")


class Registries:
    def __init__(self, shell: Mapping[str, str], home: Path) -> None:
        self._shell, self._home = shell, home
        self._config = Path(shell.get("XDG_CONFIG_HOME") or home / ".config")
        self.domains: list[Domain] = []
        self.variables: dict[str, str] = {}
        self.files: dict[str, str] = {}
        """Settings to write, by their path in the sandbox's home."""
        self.readable: list[Path] = []
        """Certificates, and registries that are folders."""
        self.logins: set[str] = set()
        """The hosts for which the user has one."""
        self._pip()
        self._uv()
        self._npm()
        self._cargo()
        with suppress(OSError, ValueError, netrc.NetrcParseError):
            self.logins.update(netrc.netrc(shell.get("NETRC") or home / ".netrc").hosts)
        self.logins &= {domain.host for domain in self.domains}

    def _take(self, address: str) -> str:
        """Allow a registry, and return its address as code may see it."""
        with suppress(ValueError):
            url = urlsplit(address)
            if url.scheme.rpartition("+")[2] in ("http", "https") and url.hostname:
                port = url.port or (443 if url.scheme.endswith("s") else 80)
                hosts = (url.hostname, *_COMPANIONS.get(url.hostname, ()))
                self.domains += [Domain(host, port) for host in hosts]
                self.logins.update([url.hostname] if "@" in url.netloc or url.query else [])
                return url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()
            if url.scheme in ("", "file"):
                path = self._path(unquote(url.path))
                self.readable += [path, *_linked_from(path)] if path.is_absolute() else []
                return address if url.scheme else str(path)
        return ""

    def _path(self, written: str) -> Path:
        return self._home / written[2:] if written.startswith("~/") else Path(written)

    def _certificate(self, written: str) -> str:
        self.readable.append(self._path(written))
        return str(self._path(written))

    def _pip(self) -> None:
        files = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), self._home / ".pip/pip.conf"]
        files += [self._home / "Library/Application Support/pip/pip.conf"]
        files += [self._config / "pip/pip.conf", Path(sys.prefix, "pip.conf")]
        own = self._shell.get("PIP_CONFIG_FILE", "")
        parser = configparser.RawConfigParser(strict=False)
        for file in [] if own == os.devnull else [*files, Path(own)]:
            with suppress(configparser.Error):
                parser.read_string(_text(file))
        found = {
            key.replace("_", "-"): value
            for section in filter(parser.has_section, ("global", "install"))
            for key, value in parser.items(section)
        }
        for key in (*_PIP_ADDRESSES, "cert", "trusted-host", "no-index"):
            name = f"PIP_{key.upper().replace('-', '_')}"
            if value := self._shell.get(name) or found.get(key):
                if key in _PIP_ADDRESSES:
                    value = " ".join(map(self._take, value.split()))
                self.variables[name] = self._certificate(value) if key == "cert" else value
        if "PIP_INDEX_URL" not in self.variables:
            self._take(_PYPI)

    def _uv(self) -> None:
        found = _toml(Path("/etc/uv/uv.toml")) | _toml(self._config / "uv/uv.toml")
        indexes = [index for index in found.get("index", ()) if isinstance(index, dict)]
        default = [i.get("url", "") for i in indexes if i.get("default")] or [
            found.get("index-url", "")
        ]
        others = [i.get("url", "") for i in indexes if not i.get("default")]
        written = {
            "UV_DEFAULT_INDEX": default[0],
            "UV_INDEX": " ".join([*others, *found.get("extra-index-url", ())]),
        }
        for name in _UV_ADDRESSES:
            if value := self._shell.get(name) or written.get(name):
                named = (re.sub(r"^[\w-]+=", "", word) for word in value.split())
                self.variables[name] = " ".join(map(self._take, named))
        if not self.variables.keys() & {"UV_DEFAULT_INDEX", "UV_INDEX_URL"}:
            self.variables["UV_DEFAULT_INDEX"] = self.variables.get(
                "PIP_INDEX_URL", f"{_PYPI}/simple"
            )
        if self._shell.get("UV_NATIVE_TLS") or found.get("native-tls"):
            self.variables["UV_NATIVE_TLS"] = "1"

    def _npm(self) -> None:
        given = {
            k.lower()[11:]: v for k, v in self._shell.items() if k.lower()[:11] == "npm_config_"
        }
        node = shutil.which("node", path=self._shell.get("PATH"))
        files = [
            Path("/etc/npmrc"),
            *([Path(node).resolve().parents[1] / "etc/npmrc"] if node else []),
        ]
        files += [Path(given.get("globalconfig", "")), self._config / "pnpm/rc"]
        files += [Path(given.get("userconfig") or self._home / ".npmrc")]
        lines = re.findall(r"(?m)^\s*([^\s=;#]+)\s*=\s*(.*?)\s*$", "\n".join(map(_text, files)))
        kept = {}
        for key, value in ({key: value.strip("\"'") for key, value in lines} | given).items():
            if key == "registry" or key.endswith(":registry"):
                kept[key] = self._take(value)
            elif key == "cafile":
                kept[key] = self._certificate(value)
            elif key in ("ca", "strict-ssl", "strict_ssl"):
                kept[key] = json.dumps(value).replace("\\\\n", "\\n") if key == "ca" else value
            elif login := _NPM_LOGIN.fullmatch(key):
                self.logins.add(login[1])
        self.variables["COREPACK_NPM_REGISTRY"] = (kept.get("registry") or self._take(_NPM)).rstrip(
            "/"
        )
        self.files[".npmrc"] = "".join(f"{key}={value}\n" for key, value in kept.items() if value)

    def _cargo(self) -> None:
        folder = Path(self._shell.get("CARGO_HOME") or self._home / ".cargo")
        found = _toml(folder / "config") or _toml(folder / "config.toml")
        registries = dict(found.get("registries", {}))
        for name, value in self._shell.items():
            if named := re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", name):
                registries[named[1].lower().replace("_", "-")] = {"index": value}
        lines = []
        for table, entries in (("source", found.get("source", {})), ("registries", registries)):
            for name, entry in entries.items():
                for key, value in entry.items() if isinstance(entry, dict) else ():
                    if key in ("registry", "index", "replace-with"):
                        shown = value if key == "replace-with" else self._take(str(value))
                        lines.append(f"{table}.{json.dumps(name)}.{key} = {json.dumps(shown)}\n")
        if certificate := found.get("http", {}).get("cainfo"):
            lines.append(f"http.cainfo = {json.dumps(self._certificate(certificate))}\n")
        if "replace-with" not in found.get("source", {}).get("crates-io", {}):
            self._take(_CRATES)
        self.files[".cache/cargo/config.toml"] = "".join(lines)


def _linked_from(index: Path) -> set[Path]:
    """The folders beside a local index in which its first pages keep their files."""
    folders: set[Path] = set()
    for page in islice(index.glob("*/index.html"), _PAGES_SAMPLED):
        for link in re.findall(r'href="(?:file://)?([^"#:]+)[#"]', _text(page))[:1]:
            file = Path(os.path.normpath(page.parent / unquote(link)))
            folders.update(folder for folder in file.parents if folder.parent == index.parent)
    return folders


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8-sig", "replace")
    return ""


def _toml(file: Path) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(_text(file))
    return {}
