"""How well long-term memory finds a fact, and how search time grows with its size.

    python -m benchmarks.recall build FOLDER     # embeds 11,000 memories: some minutes
    python -m benchmarks.recall measure FOLDER   # under a minute

The questions are model-labelled. Each has one answer and one near miss on the same subject. The
other memories are generated office notes, and sentences from Python's own reference manual.

The figure is the share of the 60 questions, half of them paraphrases, whose answer is in the first
five results. The search was tuned on these questions.
"""

import argparse
import csv
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from pydoc_data.topics import topics

from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.memory import Memories, Memory

SIZES = (1_000, 10_000)
TOP = 5
with Path(__file__).with_name("recall_questions.tsv").open(encoding="utf-8", newline="") as file:
    QUESTIONS = list(csv.DictReader(file, delimiter="\t"))

_SYLLABLES = ["al", "bor", "cen", "dra", "el", "fin", "gor", "hal", "ix", "jun", "kel", "lum"]
_TEMPLATES = (
    "{name} Learning charges {small} dollars an hour for tutoring.",
    "{name} Limited has {big} customers and opened an office in {place}.",
    "The {name} service runs on host 10.{small}.{day}.{small} and restarts at {day} past.",
    "Invoice INV-{big} from {name} is due on {day} October.",
    "JobRequest {big}{small} for {name} is waiting at the {place} depot.",
    "Ticket OPS-{big} asks for a new report on the {name} account.",
    "The meeting with {name} moved to room {small} in {place}.",
    "The {name} test suite takes {small} seconds on the build server.",
    "The train from {place} to {name} takes {small} minutes.",
    "The page about {name} lists {small} products but no prices.",
    "The {name} data file has {big} rows and {day} columns.",
    "{city}分公司有{small}名员工，上个月接待了{big}位客户。",
)


def distractors() -> Iterator[str]:
    chance = random.Random(0)
    manual = " ".join(" ".join(topics.values()).split())
    sentences = sorted(set(re.findall(r"(?<=\. )[A-Z][^.]{50,200}\.", manual)))
    chance.shuffle(sentences)
    while True:
        if sentences and chance.random() < 0.3:
            yield sentences.pop()
        yield chance.choice(_TEMPLATES).format(
            name="".join(chance.sample(_SYLLABLES, 3)).title(),
            place=chance.choice(["Denver", "Lisbon", "Leeds", "Osaka", "Ohio", "Karachi"]),
            city=chance.choice(["北京", "上海", "成都", "广州", "西安"]),
            small=chance.randrange(2, 99),
            big=chance.randrange(1_000, 99_999),
            day=chance.randrange(1, 29),
        )


def open_memories(folder: Path, size: int) -> closing[Memories]:
    settings = Settings(workspace=str(folder / str(size)))
    return closing(Memories(settings, Home(folder / "home"), Environment({})))


def build(folder: Path, size: int) -> None:
    texts = {question[column] for question in QUESTIONS for column in ("answer", "near miss")}
    filler = distractors()
    while len(texts) < size:
        texts.add(next(filler))
    ordered = sorted(texts)
    random.Random(0).shuffle(ordered)
    with open_memories(folder, size) as memories:
        memories.archive("benchmark", list(enumerate(ordered, 1)))
        while waiting := memories.search("anything", TOP, print).words_only:
            print(f"{size:,}: {waiting:,} to embed")
            time.sleep(10)


def measure(folder: Path, size: int) -> None:
    def refuse(notice: str) -> None:
        raise SystemExit(notice)

    with open_memories(folder, size) as memories:
        store = memories.store
        started = time.perf_counter()
        if memories.search("anything", TOP, refuse).words_only or len(store.digests()) != size:
            refuse("The index is not complete. Run `build` first.")
        print(f"\n{size:,} memories; the first search took {time.perf_counter() - started:.1f} s\n")

        def by_meaning(query: str) -> list[Memory]:
            digests, _ = memories.semantic.nearest(store, query, TOP, refuse, lambda: None)
            return list(store.with_digests(digests).values())

        searches: dict[str, Callable[[str], list[Memory]]] = {
            "words": lambda query: store.matching(query, TOP),
            "meaning": by_meaning,
            "both": lambda query: memories.search(query, TOP, refuse).memories,
        }
        kinds = list(dict.fromkeys(question["kind"] for question in QUESTIONS))
        print(f"| Search | Recall at {TOP} | {' | '.join(kinds)} | Median time |")
        print("|---" * (len(kinds) + 3) + "|")
        for name, search in searches.items():
            hits: dict[str, list[bool]] = {kind: [] for kind in kinds}
            seconds = []
            for question in QUESTIONS:
                started = time.perf_counter()
                found = search(question["question"])
                seconds.append(time.perf_counter() - started)
                hits[question["kind"]].append(any(m.text == question["answer"] for m in found))
            overall = sum(map(sum, hits.values())) / len(QUESTIONS)
            shares = " | ".join(f"{sum(some)}/{len(some)}" for some in hits.values())
            median = statistics.median(seconds) * 1000
            print(f"| {name} | {overall:.2f} | {shares} | {median:.1f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("phase", choices=["build", "measure"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    for size in SIZES:
        {"build": build, "measure": measure}[arguments.phase](arguments.folder.resolve(), size)


if __name__ == "__main__":
    main()
