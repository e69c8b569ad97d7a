"""What all subcommands print with: JSON Lines, and our own name."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any, TextIO


def print_json(data: Mapping[str, Any], stream: TextIO | None = None) -> None:
    print(json.dumps(data), file=stream or sys.stdout, flush=True)


def program() -> str:
    """How the user calls us."""
    return os.environ.get("AUTOAGENT_COMMAND", "autoagent")
