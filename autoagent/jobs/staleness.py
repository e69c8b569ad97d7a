"""Why a replay cannot be trusted. Each reason is a sentence, for the user and for the model."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatch
from functools import cached_property, partial
from posixpath import basename, dirname

from autoagent.core.records import FileState
from autoagent.core.text import listed, one_line, suffix_of
from autoagent.jobs.baseline import Baseline, Hold
from autoagent.jobs.dates import MONTH
from autoagent.jobs.lifting import occurrences
from autoagent.jobs.observation import Observation, stamp_of
from autoagent.jobs.shapes import Shape, digest_of, is_table, keys_in, row_digest
from autoagent.jobs.table_changes import DROPS_REPEATS, hollowness, input_changes, output_changes

_NAMED = 5
_LISTS_FOLDER = re.compile(r"listdir|iterdir|scandir|os\.walk|search_files|\b(?:find|ls) ")


@dataclass(frozen=True)
class Comparison:
    """A replay beside the last one that was trusted."""

    last: Baseline
    now: Observation
    code: str
    """The script, and the programs that it wrote."""
    values: Mapping[str, str]
    outputs: Sequence[str]
    left: Mapping[str, Sequence[str]]
    """The versions of files that earlier runs wrote, newest last."""
    is_edited: bool = False
    proven: Mapping[str, Shape] = field(default_factory=dict)
    """The inputs that the script was proven on."""

    @cached_property
    def read(self) -> list[str]:
        return sorted((self.now.opened or set()) - set(self.last.made))

    @cached_property
    def changed(self) -> list[str]:
        """The user's files that are new or not as they were, of the kinds that may matter."""
        relied = [*self.last.read, *self.last.looked_at]
        suffixes, own = set(map(suffix_of, relied)), {*self.last.made}
        return [
            path
            for path, state in sorted(self.now.before.items())
            if path not in own and self.last.files.get(path) != stamp_of(state)
            if not relied or suffix_of(path) in suffixes or is_table(path) or path in self.read
        ]

    @cached_property
    def gone(self) -> list[str]:
        relied = (
            path for path in (*self.last.read, *self.last.looked_at) if path in self.last.files
        )
        return [path for path in relied if path not in self.now.before]

    @cached_property
    def changed_pages(self) -> list[str]:
        pages = self.now.pages.items()
        return [url for url, text in pages if self.last.pages.get(url) != digest_of(text)]

    @cached_property
    def fresh(self) -> list[str]:
        """What the script read that is new or changed."""
        return [path for path in self.changed if path in self.read]

    @property
    def unchecked(self) -> list[str]:
        """The new or changed inputs that have rows which were not looked at."""
        return [path for path in self.fresh if self.now.input_shape(path).is_cut]

    @property
    def has_news(self) -> bool:
        return bool(self.fresh or self.gone or self.changed_pages)

    def news(self) -> dict[str, list[str]]:
        new = [path for path in self.changed if path not in self.last.files]
        changed = [path for path in self.changed if path not in new] + self.changed_pages
        return {"New": new, "Changed": changed, "Gone": self.gone}

    def reasons(self) -> list[str]:
        if self.now.opened is None:
            return ["It cannot be told which files the script read."]
        if not self.last.script:  # The user's own script, which has never run.
            return list(self._outputs())
        found = [*self._inputs(), *self._holds(), *self._errors(), *self._edits()]
        found += [*self._twice(), *self._outputs()]
        return list(dict.fromkeys(found or self._unmoved()))

    def column_reasons(self) -> list[str]:
        """They often tell why a script failed, also if it did not get as far as that file."""
        paths = [path for path in self.changed if path in self.read or self._is_like_input(path)]
        known = [*self.proven.items(), *self.last.read.items()]
        shapes = ((path, self.now.input_shape(path)) for path in paths)
        return [r for path, shape in shapes for r in input_changes(path, shape, known, self.code)]

    def _inputs(self) -> Iterator[str]:
        yield from self.column_reasons()
        for path in sorted(self.now.downloaded & self.last.wrote.keys()):
            shape = self.now.shape(path, self.now.after[path])
            yield from input_changes(path, shape, [(path, self.last.wrote[path])], self.code)
        looked = [p for p in [*self.changed, *self.changed_pages] if p in self.last.looked_at]
        if looked:
            yield f"{_names(looked)} changed. The model had read that, and the script does not."
        digests = Counter(self.now.before[path].digest for path in self.read)
        covered = {*self.read, *looked, *self.now.written}
        unread = [
            path
            for path in self.changed
            if path not in covered
            and self.now.before[path].digest not in digests
            and self._is_like_input(path)
        ]
        if unread:
            yield f"The script did not read {_names(unread)}, which is new or changed."
        lost = [path for path in self.gone if path in self.last.read and path not in self.last.made]
        is_replaced = any(path not in self.last.read for path in self.read)
        if lost and self.read and not is_replaced:
            yield f"{_names(lost)} is gone, and no new input has taken its place."
        twins = [p for p in self.fresh if digests[self.now.before[p].digest] > 1 and is_table(p)]
        if twins:
            yield f"{_names(twins)} is the same as another input, and would count twice."
        else:
            yield from self._overlaps()

    def _overlaps(self) -> Iterator[str]:
        """Exports whose periods overlap share the first or last rows of one."""
        known = [{row for t in s.tables for row in t.edges} for s in self.last.read.values()]
        if DROPS_REPEATS.search(self.code) or sum(map(len, known)) > len(set().union(*known)):
            return
        tables = [path for path in self.read if is_table(path)]
        edges = [(row, p) for p in tables for t in self._input(p).tables for row in t.edges]
        for path in (path for path in self.fresh if path in tables and len(tables) > 1):
            grids = self.now.content(path, self.now.before[path]).grids if edges else ()
            rows = {row_digest(row) for grid in grids for row in grid.rows}
            others = [p for row, p in edges if p != path and row in rows]
            # What was there together at the last run is known to the script.
            if others := [p for p in others if not {p, path} <= self.last.read.keys()]:
                yield f"{path} repeats rows of {_names(others)}, which would count twice."
                return

    def _is_like_input(self, path: str) -> bool:
        inputs = {*self.last.read, *self.read} - {path}
        for name, value in self.values.items():
            for each in self.read if value else ():  # Another month's file, say.
                is_chosen = occurrences(value).search(each) and name.upper() in self.code
                if is_chosen and fnmatch(path, "*".join(occurrences(value).split(each))):
                    return False
        if _skeleton(path) in map(_skeleton, inputs):
            return True
        beside = [each for each in inputs if dirname(each) == dirname(path)]
        same_kind = sum(suffix_of(each) == suffix_of(path) for each in beside)
        if not is_table(path):
            return same_kind > (0 if dirname(path) else 1)
        if dirname(path) and sum(map(is_table, beside)) > 1:
            return True
        own = [set(table.columns) for table in self.now.input_shape(path).tables]
        known = [set(table.columns) for shape in self.last.read.values() for table in shape.tables]
        return any(len(a & b) * 2 > len(b) or (same_kind and not b) for a in own for b in known)

    def _holds(self) -> Iterator[str]:
        ended: dict[str, str] = {}
        for hold in self.last.holds:
            is_removed = self.is_edited and hold.is_removed_from(self.code)
            if hold.on == "lookup":
                yield from () if is_removed else self._unlisted(hold)
            elif not is_removed and hold.on not in ended and (why := self._ended(hold)):
                ended[hold.on] = f'The script spells out "{one_line(hold.literal, 60)}", and {why}.'
        yield from ended.values()

    def _unlisted(self, hold: Hold) -> Iterator[str]:
        if not self.fresh or hold.literal not in self.read:
            return
        keys = keys_in(self.now.content(hold.literal, self.now.before[hold.literal]))
        for path in self.read if hold.literal in self.fresh else self.fresh:
            if path != hold.literal and (lacking := sorted(self._column(path, hold.column) - keys)):
                value = one_line(lacking[0], 40)
                yield f'{path} has "{value}" as {hold.column}, which {hold.literal} does not list.'
                return

    def _column(self, path: str, column: str) -> set[str]:
        grids = self.now.content(path, self.now.before[path]).grids if is_table(path) else ()
        return {c for g in grids for name, cells in g.columns() if name == column for c in cells}

    def _ended(self, hold: Hold) -> str | None:
        today = date.today()
        match hold.on:
            case "day":
                return f"that was on {self.last.day}" if today != self.last.day else None
            case "year":
                return "the year has changed" if today.year != self.last.day.year else None
            case "marker":
                texts = {p: self.now.content(p, self.now.before[p]) for p in self.fresh}
                lacking = [
                    p for p, c in texts.items() if not c.grids and hold.literal not in c.text
                ]
                return f"that is not in {_names(lacking)}" if lacking else None
            case "rows":
                was = sorted(t.rows for shape in self.last.read.values() for t in shape.tables)
                now = sorted(t.rows for path in self.read for t in self._input(path).tables)
                has_changed = was != now or not all(map(is_table, self.fresh))
                return "the number of rows has changed" if has_changed else None
            case "inputs":
                if self.values != self.last.values:
                    return "that was for other parameters"
                moved = [*self._relied_on(), *self.gone, *self.changed_pages]
                return f"that was before {_names(moved)} changed" if moved else None
        return self._new_value(hold)

    def _relied_on(self) -> list[str]:
        relied = {*self.last.read, *self.last.looked_at}
        places = {(dirname(path), suffix_of(path)) for path in relied}
        return [
            path
            for path in self.changed
            if path in relied
            or path in self.read
            or not relied
            or self._is_like_input(path)
            or (path not in self.last.files and (dirname(path), suffix_of(path)) in places)
        ]

    def _new_value(self, hold: Hold) -> str | None:
        for path in self.fresh:
            cells = self._column(path, hold.column)
            new = sorted(cell for cell in cells if digest_of(cell)[:8] not in hold.known)
            if hold.on == "spelling":
                bare = hold.literal.strip().casefold()
                is_there = bare in {cell.strip().casefold() for cell in cells}
                new = [cell for cell in new if not is_there or cell.strip().casefold() == bare]
            if new:
                return f'the column "{hold.column}" of {path} now has "{one_line(new[0], 40)}"'
        return None

    def _errors(self) -> Iterator[str]:
        for key, text in self.now.swallowed.items():
            if key not in self.last.swallowed:
                yield f"The script passed over an error that is new: {one_line(text, 200)}"
                return

    def _edits(self) -> Iterator[str]:
        """An output that the user has worked in since is not written over."""
        for path in sorted(set(self.last.made) & self.now.before.keys() & self.left.keys()):
            theirs, ours = self.now.before[path], self.now.after.get(path)
            if theirs.digest in self.left[path] or (ours and ours.digest == theirs.digest):
                continue
            was = FileState(kind="file", mode=0, digest=self.left[path][-1])
            old, edited, new = (self._cells(path, state) for state in (was, theirs, ours))
            if not edited or ((edited - old) or edited) - new or (old - edited) & new:
                yield f"{path} was edited after the last run, and the script would lose that edit."

    def _cells(self, path: str, state: FileState | None) -> set[tuple[str, str]]:
        """Each with the first of its row, or each line."""
        lines = self.now.content(path, state).text.splitlines() if state else []
        return {(line.split("\t")[0], cell) for line in lines for cell in line.split("\t")}

    def _twice(self) -> Iterator[str]:
        """For a script that adds to what it finds."""
        again = [path for path in self.read if path not in self.changed and is_table(path)]
        again = [path for path in again if path not in self.now.written]
        for path in self.last.adds_to:
            before, after = self.now.before.get(path), self.now.after.get(path)
            if not before or not after or before.digest == after.digest:
                continue
            old, new = (self.now.content(path, s).text.splitlines() for s in (before, after))
            is_log = new[: len(old)] == old
            repeats = len(new) - len(set(new)) > len(old) - len(set(old))
            is_new_day = self.last.day != date.today() or self.values != self.last.values
            if self._is_taken_for_input(path):
                yield f"The script takes its own output, {path}, for one of its inputs."
            elif not (self.fresh or self.changed_pages or (is_new_day and is_log and not repeats)):
                if self.last.files.get(path, stamp_of(before)) == stamp_of(before):  # Not undone.
                    yield f"Nothing is new, and the script would change {path} a second time."
            elif self._rereads(again, repeats=repeats, is_log=is_log):
                yield f"The script would add to {path} what an earlier run has added already."

    def _rereads(self, again: Sequence[str], *, repeats: bool, is_log: bool) -> bool:
        grown = [path for path in self.fresh if path in self.last.read]
        like = [path for path in again if _skeleton(path) in map(_skeleton, self.fresh)]
        return bool((repeats and (again or grown)) or (like and not is_log))

    def _is_taken_for_input(self, path: str) -> bool:
        if path not in (self.now.opened or ()) or path not in self.last.made:
            return False
        beside = [
            p for p in self.read if (dirname(p), suffix_of(p)) == (dirname(path), suffix_of(path))
        ]
        patterns = re.findall(r"[\w./-]*\*[\w.*/-]*", self.code)
        matches = any(fnmatch(basename(path), basename(p)) for p in patterns if "." in p)
        return bool(beside) and (matches or bool(_LISTS_FOLDER.search(self.code)))

    def _outputs(self) -> Iterator[str]:
        now, last = self.now, self.last
        if lacking := [path for path in self.outputs if path not in now.written]:
            if self.fresh or self.changed_pages or not now.after.keys() >= set(lacking):
                yield f"The script did not write {_names(lacking)}."
        elif last.wrote and not now.outputs and self.fresh:
            yield "The script wrote nothing."
        for path in now.outputs:
            alike = (s for p, s in last.wrote.items() if suffix_of(p) == suffix_of(path))
            with suppress(StopIteration):
                was = last.wrote.get(path) or next(alike)
                yield from self._output_changes(path, now.shape(path, now.after[path]), was)
        if (was_said := last.printed) and not self.is_edited:
            said = now.printed_shape
            if said.has_faults and not was_said.has_faults:
                yield "What the script printed now speaks of an error."
            # Beside its files, it may print only what is odd.
            check = partial(output_changes, code=self.code) if last.wrote else self._output_changes
            yield from check("The answer", said, was_said)

    def _output_changes(self, name: str, shape: Shape, was: Shape) -> Iterator[str]:
        yield from hollowness(name, shape, was, self.code)
        yield from output_changes(name, shape, was, self.code)
        # A page has no columns to tell that it was laid out anew.
        if self.changed_pages and was.lines > 3 and 0 < shape.lines * 2 <= was.lines:
            yield f"{name} has gone from {was.lines} lines to {shape.lines}."

    def _unmoved(self) -> Iterator[str]:
        now, last = self.now, self.last
        moved = [*self.fresh, *self.changed_pages]
        moved += [
            f'"{n}"' for n, value in self.values.items() if last.values.get(n, value) != value
        ]
        if not moved or self.is_edited:
            return
        if now.outputs:
            shapes = [now.shape(path, now.after[path]) for path in now.outputs]
            is_same = {s.meaning for s in shapes} <= {s.meaning for s in last.wrote.values()}
        else:
            has_deleted = bool(now.before.keys() - now.after.keys())
            is_same = not has_deleted and now.printed_shape == last.printed
        if is_same:
            yield f"{_names(moved)} is new or changed, and the result is the same as last time."

    def _input(self, path: str) -> Shape:
        is_known = path in self.last.read and path not in self.changed
        is_known &= path not in self.last.wrote
        return self.last.read[path] if is_known else self.now.input_shape(path)

    def next_baseline(self, script: str, goals: str) -> Baseline:
        """For when the replay stands."""
        now, last = self.now, self.last
        read = {path: self._input(path) for path in self.read} or last.read
        made = (now.written - now.before.keys()) | (set(last.made) & now.after.keys())
        holds = [h for h in last.holds if not (self.is_edited and h.is_removed_from(self.code))]
        wrote = {path: now.shape(path, now.after[path]) for path in now.outputs}
        update = {
            "day": date.today(),
            "script": script,
            "goals": goals,
            "values": dict(self.values),
            "files": now.stamps([*read, *last.looked_at]),
            "read": read,
            "pages": {url: digest_of(text) for url, text in now.pages.items()},
            "made": tuple(sorted(made)),
            "wrote": wrote or last.wrote,
            "printed": now.printed_shape,
            "holds": tuple(holds),
            "swallowed": last.swallowed if last.script else tuple(now.swallowed),
        }
        return last.model_copy(update=update)


def _skeleton(path: str) -> str:
    """What the names of one series share, as do sales-2027-01.csv and Sales_Feb (2).xlsx."""
    stem = basename(path).rpartition(".")[0].casefold().replace("_", " ")
    stem = re.sub(r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b", "", stem)
    stem = re.sub(r"\b(?:new|final|copy|fixed|corrected|v(?=\d))", "", MONTH.sub("", stem))
    return re.sub(r"[\W\d]", "", stem)


def _names(paths: Sequence[str]) -> str:
    return listed(list(dict.fromkeys(paths)), _NAMED)
