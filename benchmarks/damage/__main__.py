"""Edit real Office files with ordinary libraries, and set the damage check beside a judge of loss.

Run as `python -m benchmarks.damage FOLDER`, with LibreOffice installed. It fails if a loss is
missed, or if a harmless edit is taken for one.
"""

import argparse
import hashlib
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from autoagent.core.errors import CommandError
from autoagent.documents.comparing import compare
from autoagent.documents.comparing.findings import in_words
from autoagent.documents.comparing.intent import unasked
from benchmarks.damage import judge
from benchmarks.damage.edits import EDITS, edit

MOST_BYTES = 1_000_000


class Trial(NamedTuple):
    name: str
    way: str
    code: str
    before: Path
    after: Path


def trials(files: list[Path], work: Path) -> Iterator[Trial]:
    for file in files:
        before = work / f"{_digest(file)}{file.suffix}"
        shutil.copyfile(file, before)
        for number, (way, code) in enumerate(EDITS[file.suffix].items()):
            after = before.with_stem(f"{before.stem}-{number}")
            if after.exists() or edit(shutil.copyfile(before, after), code):
                yield Trial(file.name, way, code, before, after)
            else:
                after.unlink()


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12]


def caught(trial: Trial) -> str:
    try:
        found = compare(trial.name, trial.before.read_bytes(), trial.after.read_bytes())
    except CommandError as error:
        print(f"Not compared: {error}")
        return ""
    return in_words(unasked(found.losses.values(), trial.code))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=60, help="how many, in order of their digests")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first so many")
    parser.add_argument("--keep", type=Path, help="a folder for the edited files, to use again")
    options = parser.parse_args()
    files = [f for f in options.folder.rglob("*") if f.suffix in EDITS]
    files = sorted((f for f in files if f.stat().st_size <= MOST_BYTES), key=_digest)
    tally: dict[str, Counter[str]] = {way: Counter() for ways in EDITS.values() for way in ways}
    with tempfile.TemporaryDirectory() as folder:
        (work := (options.keep or Path(folder)).resolve()).mkdir(exist_ok=True)
        done = list(trials(files[options.skip :][: options.files], work))
        judge.flatten(sorted({f for t in done for f in (t.before, t.after)}), work / "profile")
        done = [trial for trial in done if judge.flat_of(trial.before).exists()]
        for trial in done:
            lost, said = judge.lost(trial.before, trial.after), caught(trial)
            verdict = (
                ("Caught" if said else "Missed") if lost else "False alarm" if said else "Passed"
            )
            tally[trial.way][verdict] += 1
            if verdict in ("Missed", "False alarm"):
                print(f"{verdict}: {trial.name}, {trial.way}: {said or lost.most_common(6)}")
    columns = ["Caught", "Missed", "Passed", "False alarm"]
    print(f"\n{len({trial.before for trial in done})} files, {len(done)} edits\n")
    print("| Edit | Losses caught | Losses missed | Harmless, passed | Harmless, stopped |")
    print("|---" * 5 + "|")
    for way, counts in tally.items():
        print(f"| {way} | {' | '.join(str(counts[column]) for column in columns)} |")
    return int(any(counts["Missed"] or counts["False alarm"] for counts in tally.values()))


if __name__ == "__main__":
    sys.exit(main())
