"""What the two baselines share: their limits, their tools and the JSON lines that they print.

Standard library only, as one of them runs in an environment of its own.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.goals.confined import LONGEST_OUTPUT, run_python
from benchmarks.goals.task import MAX_STEPS

SAMPLING: dict[str, Any] = {"temperature": 0, "max_completion_tokens": 512}
IDENTICAL_REPLIES = 3


@dataclass(frozen=True)
class Job:
    goal: str
    workspace: str
    site: str | None
    model: str
    base_url: str | None
    python: str
    """Runs the model's scripts, so that every agent's code finds the same libraries."""


@dataclass
class Transcript:
    """Prints the events that the runner counts, in the shape of `autoagent run --json`."""

    replies: list[str] = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0

    def step(self, reply: str, problem: str | None, result: str, tokens: tuple[int, int]) -> None:
        self.replies.append(reply)
        self.input_tokens += tokens[0]
        self.output_tokens += tokens[1]
        _emit(type="replied", text=reply, problem=problem, result=result)

    def limit_reached(self) -> tuple[str, str] | None:
        newest = self.replies[-IDENTICAL_REPLIES:]
        if len(newest) == IDENTICAL_REPLIES and len(set(newest)) == 1:
            return "stuck", f"{IDENTICAL_REPLIES} identical replies"
        return ("capped", f"{MAX_STEPS} steps") if len(self.replies) >= MAX_STEPS else None

    def end(self, status: str, reason: str) -> None:
        usage = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        _emit(type="result", status=status, reason=reason, steps=len(self.replies), usage=usage)


def outcome_of(error: Exception) -> tuple[str, str]:
    """Outgrowing the context is the agent's own doing; any other fault is the set-up's."""
    return "overflowed" if "context" in str(error).lower() else "failed", str(error)


def tools_for(job: Job) -> list[Callable[..., str]]:
    """AutoGPT's commands for these tasks, with docstrings in the form that smolagents reads."""
    workspace = Path(job.workspace).resolve()

    def inside(file: str) -> Path:
        path = (workspace / file).resolve()
        if not path.is_relative_to(workspace):
            raise ValueError(f"{file} is outside the workspace. Use a relative path.")
        return path

    def existing(file: str) -> Path:
        if not inside(file).is_file():
            raise ValueError(f"There is no file {file}.")
        return inside(file)

    def read_file(file: str) -> str:
        """Return the text of a file.

        Args:
            file: The file's name.
        """
        return existing(file).read_text("utf-8", errors="replace")[:LONGEST_OUTPUT]

    def write_to_file(file: str, text: str) -> str:
        """Create or replace a file.

        Args:
            file: The file's name.
            text: Its whole content.
        """
        inside(file).parent.mkdir(parents=True, exist_ok=True)
        inside(file).write_text(str(text), "utf-8")
        return f"Wrote {file}."

    def append_to_file(file: str, text: str) -> str:
        """Add text to the end of a file.

        Args:
            file: The file's name.
            text: What to add.
        """
        with inside(file).open("a", encoding="utf-8") as stream:
            stream.write(str(text))
        return f"Added to {file}."

    def delete_file(file: str) -> str:
        """Delete a file.

        Args:
            file: The file's name.
        """
        existing(file).unlink()
        return f"Deleted {file}."

    def list_files() -> str:
        """List the files in the workspace."""
        names = [str(p.relative_to(workspace)) for p in workspace.rglob("*") if p.is_file()]
        return "\n".join(sorted(names)) or "There are no files."

    def execute_python_file(file: str) -> str:
        """Run a Python file and return its output.

        Args:
            file: The file's name.
        """
        script = existing(file).relative_to(workspace)
        code, output = run_python([f"./{script}"], workspace, job.python)
        return f"{output}\n{'Out of time.' if code is None else f'Exit code {code}.'}".strip()

    def browse_website(url: str) -> str:
        """Return the text of a web page.

        Args:
            url: The page's address.
        """
        address = urlsplit(url if "//" in url else f"//{url}")
        if address.netloc != job.site:
            raise ValueError("Only a site that the goal names can be reached.")
        connection = HTTPConnection(address.netloc)
        try:
            connection.request("GET", address.path or "/")
            page = connection.getresponse().read().decode()
        finally:
            connection.close()
        return re.sub(r"(<[^>]*>)+", "\n", page).strip()

    return [
        read_file,
        write_to_file,
        append_to_file,
        delete_file,
        list_files,
        execute_python_file,
        browse_website,
    ]


def _emit(**event: object) -> None:
    print(json.dumps(event), flush=True)
