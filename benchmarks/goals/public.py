"""Other people's tasks, read from a folder that holds clones of their repositories.

human-eval is by Chen et al. 2021 (MIT). WikiTableQuestions is by Pasupat and Liang 2015
(CC BY-SA 4.0), with questions and answers by their crowd workers.
"""

import csv
import gzip
import io
import json
import re
from pathlib import Path

from benchmarks.goals.checks import passes
from benchmarks.goals.task import Task


def functions(folder: Path) -> list[Task]:
    with gzip.open(folder / "human-eval/data/HumanEval.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [
            Task(
                id=f"function-{row['task_id'].partition('/')[2]}",
                goal=f"Implement {row['entry_point']} in solution.py.",
                files={"solution.py": row["prompt"]},
                checks=[
                    passes(f"from solution import *\n{row['test']}\ncheck({row['entry_point']})")
                ],
                solution={"solution.py": row["prompt"] + row["canonical_solution"]},
            )
            for row in map(json.loads, lines)
        ]


def tables(folder: Path) -> list[Task]:
    root = folder / "WikiTableQuestions"
    lines = (root / "data/pristine-unseen-tables.tsv").read_text("utf-8").splitlines()[1:]
    return [
        Task(
            id=f"question-{name.partition('-')[2]}",
            goal=question,
            files={"table.csv": _ordinary_csv(root / table)},
            answer=[_pattern(target) for target in targets.split("|")],
        )
        for name, question, table, targets in (line.split("\t") for line in lines)
    ]


def _ordinary_csv(path: Path) -> str:
    """The data set escapes with backslashes, as no spreadsheet does."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, escapechar="\\", doublequote=False))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _pattern(target: str) -> str:
    """A number may lose its commas or gain a ".0", but not be part of another number."""
    if re.fullmatch(r"[\d,.]+", target):
        digits = re.escape(target).replace(",", ",?")
        return rf"(?<!\d[.,]){digits}(?:\.0+)?(?![.,]\d)"
    return re.escape(target)
