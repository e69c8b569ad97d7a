"""Keeping a small model from harm, and telling it what its moves really did."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoagent.core.commands import Output
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.profile import Situation
from autoagent.core.prompts import render
from autoagent.core.records import Decision, FileChange
from autoagent.core.text import one_line
from autoagent.documents.bounds import time_limit
from autoagent.documents.delimited import is_delimited
from autoagent.documents.limits import GLANCE_SECONDS
from autoagent.documents.syntax import problem_with
from autoagent.models.replies.moves import DONE, RUN, SAVE
from autoagent.profiles import moves, previews, tables
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.trials import Trials
from autoagent.snapshots.store import Snapshots

_FILES_CHECKED = 50
_LONGEST_FINDING = 200
_WORD = re.compile(r"\w+")
_TRACEBACK = "Traceback (most recent call last):\n"
_DOCTEST_TALLY = re.compile(r"(?ms)^\*{70}\n\d+ items? had failures:.*?^\*{3}Test Failed.*?\n")
_SERIES_FOOTER = re.compile(r"\n(?:Name: .*, )?dtype: \S+\Z")
_CODE = re.compile(rb"(?m)^\s*[^#\s]")
_PLACE = re.compile(r'  File "([^"\n]+)", line \d+.*\n((?:    .*\n)*)')


class SmallGuard:
    def __init__(self, briefing: Briefing) -> None:
        self._workspace = briefing.workspace
        self._snapshots = briefing.services.get(Snapshots)

    def meant(self, situation: Situation, decision: Decision) -> Decision:
        if not {SAVE, "read_file"} <= {command.name for command in situation.commands}:
            return decision
        return Trials(self._workspace, self._files()).meant(decision, situation)

    @time_limit(GLANCE_SECONDS)
    def objection(self, situation: Situation, name: str, args: Mapping[str, Any]) -> str | None:
        """What a grammar cannot say, and what it would say on a server that takes none."""
        if name != DONE and (earlier := moves.same_as(situation.history, name, args)):
            return render("small.repeated", failed=earlier.result.status != "ok")
        if name == RUN and not _CODE.search(str(args.get("code")).encode(errors="replace")):
            return render("small.no_code")
        file = str(args.get("file"))
        if name not in moves.WRITES:
            return None
        failure = moves.failed_script(situation.history)
        if failure and not (
            self._is_new_code(file) or file in moves.code_behind(failure, self._files())
        ):
            return render("small.mend_the_script")
        if name != SAVE:
            return None
        old = b""
        with suppress(CommandError):
            old = self._workspace.read_bytes(file, previews.MAX_BYTES)
        if flaw := _flaw(file, old, str(args["text"]).encode(), strict=True):
            is_table = bool(old) and is_delimited(file)
            return render("small.not_saved", file=file, flaw=flaw, is_table=is_table)
        # The rest may be meant, so it is questioned only once.
        if moves.was_refused(situation.history, file):
            return None
        if not old and (original := self._original(str(args["text"]))):
            return render("small.copied", file=original)
        seen = self._workspace.secrets.mask(decode(old).text)
        is_part = not file.endswith(".py") and _is_a_part(seen, str(args["text"]))
        return render("small.part", file=file) if is_part else None

    def harm(self, changes: Sequence[FileChange]) -> str | None:
        for change in previews.of_files(changes)[:_FILES_CHECKED]:
            old, new = (
                self._snapshots.content(s, previews.MAX_BYTES)
                for s in (change.before, change.after)
            )
            # A file that was too large to read still had content to lose.
            old = b"?" if old is None and change.before and change.before.size else old
            if new is not None and (flaw := _flaw(change.path, old or b"", new)):
                return render("small.harmed", file=change.path, flaw=flaw, is_empty=not new.strip())
        return None

    def report(
        self, name: str, output: Output, failed: bool, changes: Sequence[FileChange]
    ) -> Output:
        if failed:
            return replace(output, text=self._short(output.text)) if name in moves.RUNS else output
        changed = previews.of_files(changes)
        if name == SAVE and not any(change.before for change in changed):
            return output if changed else Output(render("small.same"), silent=True)
        told = previews.changes_text(self._snapshots, changed, self._workspace.secrets.mask)
        if output.silent:
            return replace(output, text=told or render("small.silent"))
        if told and name in moves.WRITES:
            return Output(told)
        return replace(output, text=f"{output.text}\n{told}".rstrip())

    def answer(self, situation: Situation, said: str) -> str:
        results = [call.result for call in situation.history]
        ran = (r for r in reversed(results) if r.name in moves.RUNS and r.status == "ok")
        if any(r.changes for r in results) or (last := next(ran, None)) is None or last.silent:
            return said
        line = _SERIES_FOOTER.sub("", last.text.strip()).rpartition("\n")[2]
        words = re.findall(r"\w+", line.casefold().replace(".0", ""))
        if len(line) > _LONGEST_FINDING or not words or words[-1] in said.casefold():
            return said
        return render("small.finding", said=said, line=line)

    def _files(self) -> list[str]:
        return self._workspace.listing(moves.FILES_CONSIDERED)

    def _original(self, text: str) -> str | None:
        """The file that holds this text already. A small model renames one by typing it out."""
        words = text.encode().split()
        for file in self._files()[:_FILES_CHECKED] if len(words) > 1 else ():
            with suppress(CommandError):
                if self._workspace.read_bytes(file, previews.MAX_BYTES).split() == words:
                    return file
        return None

    def _is_new_code(self, file: str) -> bool:
        with suppress(CommandError, OSError):
            return file.endswith(".py") and not self._workspace.resolve(file).exists()
        return False

    def _short(self, text: str) -> str:
        """Of a traceback, the last line of the model's or the user's own, and the error."""
        printed, found, report = text.rpartition(_TRACEBACK)
        if not found:
            return text
        places, files = list(_PLACE.finditer(report)), {"<cell>", *self._files()}
        if not (own := [place for place in places if place[1] in files]):
            return text
        where = "" if own[-1][1] == "<cell>" else f"{own[-1][1]}: "
        line = own[-1][2].strip().partition("\n")[0]
        error, bracket, advice = report[places[-1].end() :].partition("\n[")
        printed = _DOCTEST_TALLY.sub("", printed)  # It would crowd out the example that failed.
        # With a chain of errors, what comes before the last is no output.
        printed = "" if "exception" in printed[-100:] else printed[-300:]
        return f"{printed}{where}{line}\n{one_line(error, 200)}{bracket}{advice}"


def _flaw(path: str, old: bytes, new: bytes, *, strict: bool = False) -> str | None:
    """Unless `strict`, a file that was broken before may stay so."""
    if not new.strip():
        return "it is empty" if old.strip() else None
    if path.endswith(".py") and (flaw := _not_a_module(path, old, new)):
        return flaw
    if is_delimited(path):
        return tables.flaw(decode(old).text, decode(new).text)
    problem = problem_with(path, new)
    was_broken = not strict and old.strip() and problem and problem_with(path, old)
    return None if was_broken or not problem else one_line(problem, 160)


def _is_a_part(old: str, new: str) -> bool:
    """It changes something, but loses more lines than it adds: perhaps it is just the change."""
    before, after = ([line.strip() for line in x.splitlines() if line.strip()] for x in (old, new))
    words = set(_WORD.findall(new))
    lost = sum(not words.issuperset(_WORD.findall(line)) for line in before)
    return 0 < len(set(after) - set(before)) < lost


def _not_a_module(path: str, old: bytes, new: bytes) -> str | None:
    """It parses, but is a test of the file or a remark about it."""
    own = re.compile(rb"(?m)^(?:from|import) %b(?![\w.])" % re.escape(path[:-3].encode()))
    if own.search(new) and not own.search(old):
        return "it imports itself"
    return "it holds no code" if _CODE.search(old) and not _CODE.search(new) else None
