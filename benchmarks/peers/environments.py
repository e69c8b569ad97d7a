"""A virtual environment for each peer, so that none is measured with another's dependencies."""

import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

REQUIREMENTS = {
    "smolagents": "smolagents[openai]",
    "openai-agents": "openai-agents",
    "pydantic-ai": "pydantic-ai",
}


def python_of(peer: str) -> Path:
    """The interpreter that has the peer, which is installed on first use."""
    folder = user_cache_path("autoagent-benchmarks") / peer
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        print(f"Installing {peer} in {folder}", file=sys.stderr)
        made = subprocess.run([sys.executable, "-m", "venv", "--clear", folder])
        install = [str(python), "-m", "pip", "install", "--quiet", REQUIREMENTS[peer]]
        if made.returncode or subprocess.run(install).returncode:
            raise SystemExit(f"Could not install {peer} in {folder}; the cause is above.")
        ready.touch()
    return python
