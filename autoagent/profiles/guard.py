"""Keeping a small model from harm, and telling it what its moves did. No move is rewritten."""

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
from autoagent.core.records import FileChange
from autoagent.core.text import listed, one_line
from autoagent.documents.bounds import time_limit
from autoagent.documents.comparing.values import garbles_lines
from autoagent.documents.limits import GLANCE_SECONDS
from autoagent.documents.syntax import problem_with, statements
from autoagent.models.replies.moves import DONE, QUERY, SAVE
from autoagent.profiles import moves, previews
from autoagent.profiles.briefing import Briefing
from autoagent.snapshots.store import Snapshots
from autoagent.tables.catalog import is_table
from autoagent.tables.records import rows_in, without_columns

_WORD, _DEFINED = re.compile(r"\w+"), re.compile(r"(?m)^\s*(?:async )?(?:def|class) (\w+)")
# Without `rowid` it cannot tell one of several equal rows from the others.
_OF_REPEATS = re.compile(
    r"(?is)\s*DELETE\s+FROM\W+(\w+)\b(?!.*\b(?:rowid|(?:min|max|avg)\(.*FROM \w+\)))"
    r".*\b(?:FROM|USING)\W+\1\b(?!.*\bLIMIT)"
)
_PLACE = re.compile(r'  File "([^"\n]+)", line \d+.*\n((?:    .*\n)*)')


class SmallGuard:
    def __init__(self, briefing: Briefing) -> None:
        self._workspace, self._snapshots = briefing.workspace, briefing.services.get(Snapshots)

    @time_limit(GLANCE_SECONDS)
    def objection(self, situation: Situation, name: str, args: Mapping[str, Any]) -> str | None:
        history, file, text = situation.history, str(args.get("file")), str(args.get("text"))
        if name == DONE:
            return _left_out(situation, str(args.get("reason")))
        if earlier := moves.same_as(history, name, args):
            return render("small.repeated", failed=earlier.result.status != "ok")
        if _insists(situation, args):
            return None
        if name != SAVE:
            found = _OF_REPEATS.match(str(args.get("sql")))
            return render("small.repeats", table=found[1]) if found else None
        old = ""
        with suppress(CommandError):
            old = decode(self._workspace.read_bytes(file, previews.MAX_BYTES)).text
        before, after = (x.splitlines() for x in (self._workspace.secrets.mask(old), text))
        words, is_code = set(_WORD.findall(text)), file.endswith(".py")
        lost = sum(not words.issuperset(_WORD.findall(line)) for line in before)
        defined = {*_DEFINED.findall(old)} - {*_DEFINED.findall(text)} if is_code else set()
        is_script = not is_code and re.search(r"\b(?:print|open|to_csv)\(", text)
        doubts = {
            "is_script": is_script and not text.startswith("#!") and statements(text),
            "after_failure": old and not is_code and moves.failed_script(history),
            "is_table": old.strip() and is_table(file),
            "is_same": old and before == after,
            "copies": not old and len(words) > 1 and self._holder_of(text),
            "drops": listed(sorted(defined), 5),
            "is_part": not is_code and 0 < len({*after} - {*before} - {""}) < lost,
        }
        return render("small.not_saved", file=file, **doubts) if any(doubts.values()) else None

    def harm(
        self, situation: Situation, args: Mapping[str, Any], changes: Sequence[FileChange]
    ) -> str | None:
        insists = _insists(situation, args)
        moved = {change.before.digest for change in changes if change.before and not change.after}
        for change in previews.of_files(changes)[:50]:
            states, path = (change.before, change.after), change.path
            old, new = (self._snapshots.content(state, previews.MAX_BYTES) for state in states)
            if new is not None and not new.strip():
                # A file that was too large to read still had content to lose.
                if change.before and change.before.size and (old or b"?").strip() and not insists:
                    return render("small.emptied", file=path)
            elif not new or (not old and change.after and change.after.digest in moved):
                continue
            elif old and not insists and _garbles(old, new):
                return render("small.garbled", file=path)
            elif problem := problem_with(path, new):
                was_sound = old and not problem_with(path, old)
                if was_sound or not (old or insists):
                    return render("small.spoilt", file=path, flaw=one_line(problem, 160))
        return None

    def report(
        self, name: str, output: Output, failed: bool, changes: Sequence[FileChange]
    ) -> Output:
        if failed:
            return replace(output, text=self._short(output.text)) if name in moves.RUNS else output
        if name == QUERY:
            text = without_columns(output.text)  # They were shown at the start.
            return replace(output, text=text, silent=output.finding in ("no_rows", "only_copies"))
        if name in ("edit_file", *moves.SQL):  # These say what they changed.
            return replace(output, silent=not changes)
        if not (changes or output.silent):
            return output
        told = previews.changes_text(self._snapshots, changes, self._workspace.secrets.mask)
        if output.silent:
            return replace(output, text=told or render("small.silent"))
        is_edit = name == SAVE and any(change.before for change in changes)
        text = told if is_edit else output.text if name == SAVE else f"{output.text}\n{told}"
        return replace(output, text=text.rstrip())

    def _holder_of(self, text: str) -> str | None:
        for file in self._workspace.listing(50):
            with suppress(CommandError):
                if self._workspace.read_bytes(file, 20_000).split() == text.encode().split():
                    return file
        return None

    def _short(self, text: str) -> str:
        """Of a traceback, the last line of the model's or the user's own, and the error."""
        printed, found, report = text.rpartition("Traceback (most recent call last):\n")
        places, files = list(_PLACE.finditer(report)), {"<cell>", *self._workspace.listing(200)}
        if not (found and (own := [place for place in places if place[1] in files])):
            return text
        where = "" if own[-1][1] == "<cell>" else f"{own[-1][1]}: "
        line = own[-1][2].strip().partition("\n")[0]
        error, bracket, advice = report[places[-1].end() :].partition("\n[")
        # With a chain of errors, what comes before the last is no output.
        printed = "" if "exception" in printed[-100:] else printed[-400:]
        return f"{printed}{where}{line}\n{one_line(error, 200)}{bracket}{advice}"


def _garbles(old: bytes, new: bytes) -> bool:
    return not (after := decode(new)).binary and garbles_lines(decode(old).text, after.text)


def _insists(situation: Situation, args: Mapping[str, Any]) -> bool:
    return any(c.result.status == "refused" and c.args == args for c in situation.history)


def _left_out(situation: Situation, said: str) -> str | None:
    """The first answer to a question is sent back if it holds nothing of a short result."""
    results = [call.result for call in situation.history]
    if not results or any(r.changes or r.name == DONE for r in results):
        return None
    if (last := results[-1]).status != "ok" or last.silent or last.name not in (QUERY, *moves.RUNS):
        return None
    found = "\n".join(rows_in(last.text)) if last.name == QUERY else last.text.strip()
    plain = re.sub(r"(?<=\d)[.,'\s](?=\d{3})", "", said.casefold())
    is_held = any(word in plain for word in _WORD.findall(found.casefold()))
    return render("small.left_out", found=found) if 0 < len(found) <= 200 and not is_held else None
