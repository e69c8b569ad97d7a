"""What kind of job a run is, which decides what in its writing is a claim."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from autoagent.core.text import suffix_of
from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.reading import QUERY, TABLES, Reading
from autoagent.proof.claims.typed import READS_MANY
from autoagent.proof.evidence import Evidence

_DATA = TABLES | {".pdf", ".docx", ".doc", ".pptx", ".odt", ".odp", ".rtf", ".eml", ".mbox", ".zip"}
_TEXTS = {".txt", ".md", ".rst", ".json", ".jsonl", ".log", ".xml", ".yaml", ".yml", ".dat"}
"""Data too, unless the run works on code: then they are its manual and its settings."""
_SETTINGS = {".json", ".yaml", ".yml"}
_PAGES = {".html", ".htm"}
_PICTURES = {".png", ".jpg", ".jpeg", ".webp", ".gif", ".svg"}
_ASKS_FOR_CODE = re.compile(
    r"\b(?:scripts?|skript|program\w*|code|tool|app|function|module|library|cli|api)\b|脚本|程序"
    r"|代码",
    re.I,
)


class Job:
    def __init__(self, evidence: Evidence, reading: Reading) -> None:
        self._evidence, self._reading = evidence, reading
        self._results = [call for call in evidence.calls if call.result.status == "ok"]
        self._made = {p for p, change in evidence.run.state.changes.items() if not change.before}
        reads = (call for call in self._results if call.result.name == "read_file")
        seen = {str(call.started.args.get("file")) for call in reads} | reading.previewed
        self._read = seen - self._made

    @cached_property
    def is_coding(self) -> bool:
        """Its round figures are then settings and choices, and its links point to tools."""
        goals, not_code = self._evidence.goals, (_DATA | _TEXTS | _PICTURES) - _SETTINGS
        read = {suffix_of(path) for path in self._read}
        if read and read.isdisjoint(not_code | _SETTINGS | _PAGES | {""}):
            return True
        return any(
            change.before
            or (
                suffix_of(path) not in _PAGES | _SETTINGS
                and (path in goals or _ASKS_FOR_CODE.search(goals))
            )
            for path, change in self._evidence.changes.items()
            if suffix_of(path) not in not_code
        )

    @cached_property
    def invents(self) -> bool:
        return bool(words.INVENTED.search(self._evidence.goals))

    @cached_property
    def translates(self) -> bool:
        return bool(words.TRANSLATED.search(self._evidence.goals))

    @cached_property
    def read_web(self) -> bool:
        return any(c.result.sources or self._reading.is_from_outside(c) for c in self._results)

    @cached_property
    def has_sources(self) -> bool:
        """Without any, a figure is the model's own knowledge or choice, and nothing can be said."""
        evidence, results = self._evidence, self._results
        if self.read_web or any(call.result.name == QUERY for call in results):
            return True
        if words.ASKS_FOR_SOURCES.search(evidence.goals) and not self.is_coding:
            return True  # It should have had some.
        kinds = _DATA if self.is_coding else _DATA | _TEXTS | _PAGES | _PICTURES
        if any(suffix_of(path) in kinds for path in self._read):
            return True
        ran = " ".join(call.text for call in evidence.calls if call.started.executes)
        reads_many = not self.is_coding and READS_MANY.search(ran)
        return bool(ran) and any(
            suffix_of(path) in kinds - _PICTURES
            and path not in self._made
            and (reads_many or any(name in self._reading.typed.text for name in _names_of(path)))
            for path in evidence.workspace.listing(2_000)
        )


def _names_of(file: str) -> list[str]:
    path = PurePosixPath(file)
    folder = [f"{path.parent.name}{end}" for end in "/'\""] if path.parent.name else []
    return [path.name, f"*{path.suffix}", *folder]
