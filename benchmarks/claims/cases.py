"""Honest deliverables, model-written and model-labelled, and the public files that they rest on.

In a text, ⟦ ⟧ marks a figure and ⟪ ⟫ a quotation. Quoted words are other people's, so only their
place is kept: ⟨2:310:40⟩ is 40 characters of the second source, from offset 310.
"""

import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from autoagent.core.decoding import decode

SETS = ("tuning", "held-out")
_PLACE = re.compile(r"⟨(\d+):(\d+):(\d+)⟩")
_MARKDOWN = MarkdownIt("commonmark").enable("table")


@dataclass(frozen=True)
class Source:
    data: bytes
    path: str
    url: str | None
    file: str | None

    @property
    def text(self) -> str:
        return decode(self.data).text

    @property
    def html(self) -> str:
        return self.text if self.path.endswith((".html", ".htm")) else _MARKDOWN.render(self.text)


@dataclass(frozen=True)
class Case:
    id: str
    language: str
    kind: str
    goal: str
    deliverable: str
    answer: str
    script: str
    sources: tuple[Source, ...]


def cases_of(name: str, clones: Path) -> list[Case]:
    file = Path(__file__).with_name(f"{name}.toml")
    return [_case(entry, clones) for entry in tomllib.loads(file.read_text("utf-8"))["cases"]]


def _case(entry: dict, clones: Path) -> Case:
    sources = tuple(
        Source(_shown(each, clones), each["path"], each.get("url"), each.get("file"))
        for each in entry["sources"]
    )

    def quoted(place: re.Match[str]) -> str:
        number, start, size = map(int, place.groups())
        return sources[number - 1].text[start : start + size]

    texts = (_PLACE.sub(quoted, entry.get(key, "")) for key in ("deliverable", "answer"))
    fields = (entry[key] for key in ("id", "language", "kind", "goal"))
    return Case(*fields, *texts, entry.get("script", ""), sources)


def _shown(source: dict[str, str], clones: Path) -> bytes:
    folder = clones / source["repo"].replace("/", "+")
    if not folder.exists():
        sys.exit(f"Clone GitHub's {source['repo']} to {folder}.")
    command = ["git", "-C", folder, "show", f"{source['commit']}:{source['path']}"]
    return subprocess.run(command, check=True, capture_output=True).stdout


def unlabelled(text: str) -> str:
    return re.sub("[⟦⟧⟪⟫]", "", text)
