"""A Harbor environment for a machine without Docker: this machine's programs, in a new root."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

_SHARED = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", sys.base_prefix)


class Bubblewrap(BaseEnvironment):
    """It builds no image, so it suits only tasks that need none."""

    @staticmethod
    def type() -> str:
        return "bubblewrap"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def _validate_definition(self) -> None:
        """There is no image to define."""

    async def start(self, force_build: bool) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="harbor-"))
        for folder in ("app", "tmp", "logs/agent", "logs/verifier", "logs/artifacts"):
            (self._root / folder).mkdir(parents=True)

    async def stop(self, delete: bool) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def _outside(self, path: str) -> Path:
        return self._root / str(path).lstrip("/")

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        self._outside(target_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        shared = [word for path in _SHARED for word in ("--ro-bind-try", path, path)]
        path = f"{sys.base_prefix}/bin:/usr/local/bin:/usr/bin:/bin"
        process = await asyncio.create_subprocess_exec(
            *("bwrap", "--bind", self._root, "/", *shared, "--dev", "/dev", "--proc", "/proc"),
            *("--chdir", cwd or "/app", "bash", "-c", command),
            env={**os.environ, "PATH": path, "HOME": "/tmp", **(self._merge_env(env) or {})},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, err = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(
            stdout=out.decode(), stderr=err.decode(), return_code=await process.wait()
        )
