"""What `doctor` says of the settings files, and of the server for notes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from autoagent.app.doctor import Finding, Setting
from autoagent.config.acceptance import grants_of
from autoagent.config.option_tables import with_lower
from autoagent.config.options import read_options
from autoagent.config.settings_files import counted, require_accepted
from autoagent.config.sources import home_of, load_environment
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.settings import SETTINGS, Option, Settings
from autoagent.core.text import count_of
from autoagent.memory.shared import SharedNotes


class Sources:
    """The settings that a run would have. What a run would refuse is a finding, and is left out."""

    def __init__(self, flags: Mapping[str, Any]) -> None:
        self._given = self._options = read_options(flags)
        self._rows: dict[str, list[Setting]] = {}
        self._findings: list[Finding] = []
        self._environment = Environment(os.environ)
        with suppress(AutoagentError):  # The check of .env reports it.
            self._environment = load_environment()
        try:
            self._read_files()
        except AutoagentError as error:
            self._findings.append(Finding("files", "failed", str(error)))

    @property
    def settings(self) -> Settings:
        default = {"workspace": os.path.realpath(Settings.workspace)}
        # The sandbox is tried even where a file turns it off.
        return Settings(**{**default, **self._options, "no_sandbox": False})

    def rows(self, others: Iterable[Setting]) -> Iterator[Setting]:
        """`others` take every value of the settings for a flag's."""
        from_files = {str(Option(name)) for name in self._options.keys() - self._given.keys()}
        yield from (row for row in others if row.name not in from_files)
        for name in SETTINGS:
            yield from self._rows.get(name, ())

    def findings(self) -> Iterator[Finding]:
        yield from self._findings
        if url := self._environment.setting(self.settings, "memory"):
            try:
                yield Finding("chroma", "ok", self._try_server(url))
            except AutoagentError as error:
                yield Finding("chroma", "failed", str(error))

    def _read_files(self) -> None:
        environment, said = self._environment, list[str]()
        for file, names in counted(self._given, environment, said.append)[::-1]:
            try:
                require_accepted(file, names, None)
                self._options = with_lower(self._options, {n: file.options[n] for n in names})
                finding = Finding("files", "ok", " ".join([f"Read {file.toml.path}.", *said]))
            except AutoagentError as error:
                finding = Finding("files", "failed", str(error))
            self._findings.append(finding)
            for grant in grants_of(file.options, environment):
                source = f"from {file.toml.place_of((grant.name,))}"
                if grant.name not in names:
                    source += f"; {self._winner(grant.name)} beats it"
                elif finding.status == "failed":
                    source += "; not in effect"
                row = Setting(grant.name, grant.value, source)
                self._rows.setdefault(grant.name, []).append(row)

    def _winner(self, name: str) -> str:
        if name in self._given:
            return "a flag"
        origin = self._environment.origin(*SETTINGS[name].variables)
        return origin[0] if origin else "the folder's file"

    def _try_server(self, url: str) -> str:
        with closing(SharedNotes(url, home_of(self._environment), self._environment)) as shared:
            if problem := shared.sync():
                raise AutoagentError(f"Cannot use the notes at {shared.address}: {problem}.")
            return f"{shared.address} holds {count_of(len(shared.store.digests()), 'note')}."
