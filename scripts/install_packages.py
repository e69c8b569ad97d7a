"""Fills the running Python's environment with the pinned wheels, for `scripts/install`.

Nothing is built from source. A package that only one feature needs is left out if it has no wheel.
"""

import os
import platform
import re
import subprocess
import sys
import tomllib
from pathlib import Path

# Each of these features says by itself what it lacks, or does without.
ONE_FEATURE = {
    "ddgs": "web search, unless you set up another backend",
    "gguf": "converting the embedded model",
    "ironcalc": "computing a workbook's formulas",
    "ml-dtypes": "converting the embedded model",
    "onnxruntime": "OCR, and searching memories by meaning",
    "safetensors": "converting the embedded model",
    "tiktoken": "exact counts of tokens",
    "tokenizers": "searching memories by meaning",
    "wolfxl": "editing workbooks from code with all their parts",
    "xllamacpp": "the embedded model",
}
LOG = Path(sys.prefix, "install.log")
PINNED_WHEELS = ["-c", "constraints.txt", "--only-binary", ":all:"]
PIP = [sys.executable, "-m", "pip"]
_NO_WHEEL = re.compile("No solution found|No matching distribution|ResolutionImpossible")
# pip also finds "no matching distribution" when it cannot reach the index.
_NO_INDEX = re.compile(r"Retrying \(Retry|Could not fetch URL")


class InstallError(Exception):
    @property
    def lacks_wheel(self) -> bool:
        return bool(_NO_WHEEL.search(str(self))) and not _NO_INDEX.search(str(self))


def main(extras: str) -> None:
    needed, optional = requirements(extras)
    LOG.write_text("")
    try:
        try:
            left_out = install(uv(), needed, optional)
            _compile_bytecode()
        except InstallError:  # uv cannot be had, or needs more of pip's settings than the index.
            left_out = install([*PIP, "install"], needed, optional)
    except InstallError as error:
        sys.exit(explain(error))
    for name in left_out:
        feature = ONE_FEATURE[name]
        print(f"Left out {name}, which has no wheel here. It is for {feature}.", file=sys.stderr)


def requirements(extras: str) -> tuple[list[str], dict[str, str]]:
    """Those that must be installed, and by name those that may be left out."""
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    needed, optional = [], {}
    for requirement in project["dependencies"]:
        if (name := re.split(r"[^\w.-]", requirement)[0]) in ONE_FEATURE:
            # Its marker is for `pip install .`, and also bars some machines that have a wheel.
            optional[name] = requirement.partition(";")[0]
        else:
            needed.append(requirement)
    known = project["optional-dependencies"]
    for extra in extras.replace(",", " ").split():
        needed += known[extra]
    return needed, optional


def uv() -> list[str]:
    program = Path(sys.prefix, "bin", "uv")
    if not program.exists():
        _run([*PIP, "install", *PINNED_WHEELS, "uv"])
    # uv does not read pip's settings, and a mirror must stay in use.
    ask = [*PIP, "config", "get", "global.index-url"]
    index = os.environ.get("PIP_INDEX_URL") or subprocess.run(ask, capture_output=True).stdout
    if index:
        os.environ.setdefault("UV_DEFAULT_INDEX", os.fsdecode(index).strip())
    return [str(program), "pip", "install", "--python", sys.executable]


def install(installer: list[str], needed: list[str], optional: dict[str, str]) -> list[str]:
    """Returns the names that were left out."""

    def has_wheels(*wanted: str) -> bool:
        try:
            _run([*installer, *PINNED_WHEELS, *wanted])
        except InstallError as error:
            if not error.lacks_wheel:
                raise
            return False
        return True

    _run([*installer, *PINNED_WHEELS, *needed])
    _run([*installer, "--no-deps", "-e", "."])
    if has_wheels(*optional.values()):
        return []
    return [name for name, requirement in optional.items() if not has_wheels(requirement)]


def _compile_bytecode() -> None:
    """Code in the sandbox cannot write bytecode, and would compile pandas in every run."""
    # uv would also compile the packages' own tests, which doubles the time.
    skip = ["-x", "site-packages/(pip|setuptools|.*/tests)/"]
    command = [sys.executable, "-m", "compileall", "-qq", "-j0", *skip, f"{sys.prefix}/lib"]
    subprocess.run([*command, "autoagent"], capture_output=True)


def _run(command: list[str]) -> None:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise InstallError(error) from error
    with LOG.open("ab") as log:
        log.write(done.stdout)
    if done.returncode:
        raise InstallError(done.stdout.decode(errors="replace"))


def explain(error: InstallError) -> str:
    cause = "The install failed."
    if error.lacks_wheel:
        cause = (
            f"A package has no wheel for Python {platform.python_version()} on "
            f"{platform.platform()}, or your index lacks it. autoagent needs a 64-bit x86 or Arm "
            "machine, with macOS 13 or later, or Linux with glibc 2.28 or later."
        )
    elif _NO_INDEX.search(str(error)):
        cause = "The package index cannot be reached. Check the network and pip's settings."
    last_lines = [line[:300] for line in str(error).splitlines()[-10:]]
    return "\n".join([*last_lines, f"{cause} The whole log is in .venv/install.log."])


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
