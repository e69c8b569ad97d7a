"""The rows that stand for a large file: its two ends, and each between them that is unusual."""

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import count, islice

from autoagent.documents.delimited import delimiter_of

END_ROWS = 5_000
_VALUES, _FORMS = 200, 1_000
"""How many different values of a column are kept, and then how many with forms of their own."""
NINES = str.maketrans("012345678", "9" * 9)
_LINE = re.compile(r"[^\r\n]+[\r\n]*")
_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+)*")


def sample_of(rows: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    seen: defaultdict[int, set[str]] = defaultdict(set)

    def is_unusual(row: Sequence[str]) -> bool:
        found = False
        for at, cell in enumerate((str(len(row)), *row)):
            if cell not in (known := seen[at]) and len(known) < _FORMS:
                mark = cell if len(known) < _VALUES else _WORDS.sub("a", cell[:30]).translate(NINES)
                found |= mark not in known
                known.add(mark)
        return found

    rest = iter(rows)
    kept, last = list(islice(rest, END_ROWS)), deque(islice(rest, END_ROWS))
    for row in rest:
        last.append(row)
        if is_unusual(middle := last.popleft()):
            kept.append(middle)
    return [*kept, *last]


def table_sample(text: str) -> tuple[bytes, int]:
    """A CSV file of the same kind, and how many rows it leaves out."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines, sample = _LINE.findall(text), io.StringIO()
    delimiter = delimiter_of(lines)
    counter = count()
    rows = zip(csv.reader(lines, delimiter=delimiter), counter, strict=False)
    kept = sample_of(row for row, _ in rows)
    csv.writer(sample, delimiter=delimiter).writerows(kept)
    return sample.getvalue().encode(errors="replace"), next(counter) - len(kept)


def text_sample(text: str) -> str:
    """Lines are told apart by how they begin."""
    return "".join(map("".join, sample_of((x[:10], x[10:]) for x in text.splitlines(True))))
