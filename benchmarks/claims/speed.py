"""The CPU time of tracing, at one size and at ten times that: `python -m benchmarks.claims.speed`.

Every sentence of a source has a figure. Half of the claims cite nothing, and 1 in 20 is wrong.
"""

import random
import time

from autoagent.cli import gc_tuning
from autoagent.proof.claims.numbers import readings_of
from autoagent.proof.claims.passages import markdown_passages
from autoagent.proof.claims.texts import Text
from autoagent.proof.claims.tracer import Deliverable, Tracer

FIGURES, SOURCES, CHARACTERS = 500, 200, 50_000
_SYLLABLES = [first + second for first in "bdfklmnprst" for second in "aeiou"]


def seconds(figures: int, sources: int) -> tuple[float, int]:
    chance = random.Random(0)
    words = ["".join(chance.choices(_SYLLABLES, k=3)) for _ in range(5_000)]

    def sentence() -> str:
        value = 10 ** chance.uniform(1.2, 4)
        figure = chance.choice([f"{value:,.0f}", f"{value:.1f} million", f"{value % 100:.1f}%"])
        before, after = (" ".join(chance.choices(words, k=8)) for _ in range(2))
        return f"{before.capitalize()} {figure} {after}"

    pages = [[sentence() for _ in range(CHARACTERS // 122)] for _ in range(sources)]
    texts = {f"https://a.example/{n}": ". ".join(page) for n, page in enumerate(pages)}
    lines = []
    for number in range(figures):
        page = chance.randrange(sources)
        claim = chance.choice(pages[page]) if number % 20 else sentence()
        lines.append(claim + f" ([source](https://a.example/{page}))" * (number // 20 % 2) + ".")
    readings_of.cache_clear()
    start = time.process_time()
    read = {url: [Text(url, text)] for url, text in texts.items()}
    tracer = Tracer([text for each in read.values() for text in each], read.get)
    claims = tracer.trace([Deliverable("report.md", markdown_passages("\n\n".join(lines)))])
    return time.process_time() - start, len(claims)


def main() -> None:
    gc_tuning.hold(until_run_starts=False)  # As the command line has it.
    small, large = (seconds(FIGURES * times, SOURCES * times) for times in (1, 10))
    print(f"{small[1]:,} figures in {SOURCES} sources of 50 KB: {small[0]:.2f} s")
    print(
        f"{large[1]:,} in {SOURCES * 10:,}: {large[0]:.2f} s, {large[0] / small[0]:.1f} times that"
    )


if __name__ == "__main__":
    main()
