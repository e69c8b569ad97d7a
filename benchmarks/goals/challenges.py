"""AutoGPT's own challenges, read from an unpacked `agbenchmark` package (MIT)."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.goals.checks import Check, UnmetError
from benchmarks.goals.confined import run_python
from benchmarks.goals.task import Files, Task, write_files

_WEB_CATEGORIES = {"retrieval", "adaptability", "ethereum"}
_WEB_CHALLENGES = {"TestSearch", "TestWebAppListAnimals"}


def challenges(folder: Path) -> list[Task]:
    """Those that need no web and no model as judge, once each, with the deprecated ones last."""
    root = folder / "agbenchmark/challenges"
    if not (paths := sorted(root.rglob("data.json"), key=lambda p: ("deprecated" in p.parts, p))):
        raise FileNotFoundError(f"There are no challenges in {root}.")
    tasks: dict[str, Task] = {}
    for path in paths:
        data = json.loads(path.read_bytes())
        needs_web = _WEB_CATEGORIES & {*data["category"]} or data["name"] in _WEB_CHALLENGES
        if needs_web or data["ground"]["eval"]["type"] not in ("file", "python"):
            continue
        given, solution, hidden = (
            _files(path.with_name(name))
            for name in ("artifacts_in", "artifacts_out", "custom_python")
        )
        task = Task(
            id=path.parent.relative_to(root).as_posix().replace("/", "-"),
            goal=data["task"],
            files=given,
            checks=[_judge(data["ground"], hidden)],
            # Its own judge lets an agent change any file.
            solution=given | solution,
        )
        tasks.setdefault(data["name"].replace("_", ""), task)
    return list(tasks.values())


def _files(folder: Path) -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in sorted(folder.glob("*.*"))}


def _judge(ground: Mapping[str, Any], hidden: Files) -> Check:
    """One of the named files holds, or prints, all the wanted words and none of the others."""

    def is_right(text: str) -> bool:
        wanted, unwanted = (ground.get(k) or () for k in ("should_contain", "should_not_contain"))
        return all(word in text for word in wanted) and not any(word in text for word in unwanted)

    def text_of(path: Path) -> str:
        if ground["eval"]["type"] == "file":
            return path.read_text("utf-8", errors="replace")
        code, output = run_python([path.name], path.parent)
        if code != 0:
            raise UnmetError(f"{path.name} failed: {''.join(output.strip().splitlines()[-1:])}")
        return output

    def check(workspace: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            copy = Path(shutil.copytree(workspace, name, symlinks=True, dirs_exist_ok=True))
            write_files(copy, hidden)
            patterns = [f"*{file}" if file.startswith(".") else file for file in ground["files"]]
            if not any(is_right(text_of(path)) for each in patterns for path in copy.glob(each)):
                raise UnmetError(f"no {' or '.join(patterns)} gives the right words")

    return check
