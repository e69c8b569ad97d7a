"""Set the weights by which tracing believes a sum, from the tuning set.

    python -m benchmarks.claims.fit CLONES

A logistic model, in which a figure scores as its likeliest sum does. Honest figures that are in no
source are its positives, and planted ones its negatives. It rewrites `weights.json`.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from autoagent.proof.claims import plausibility
from autoagent.proof.claims.citations import key_of
from autoagent.proof.claims.deliverables import _content
from autoagent.proof.claims.operands import Traits
from autoagent.proof.claims.passages import markdown_passages
from autoagent.proof.claims.texts import Text
from autoagent.proof.claims.tracer import Deliverable, Tracer
from autoagent.web.markdown import _convert
from benchmarks.claims.cases import Case, cases_of, unlabelled
from benchmarks.claims.plant import FAULTS, planted

PASSING = 0.055
"""The share of planted figures, of those in no source, that a sum may excuse."""
_PENALTY, _HONEST_COUNTS, _ROUNDS = 1.5, 2, 300

Sample = tuple[bool, list[Traits]]
"""Whether a figure is honest, and the sums that give it."""


def _texts(case: Case) -> list[Text]:
    texts = [Text("the goals", case.goal, "goals")]
    with tempfile.TemporaryDirectory() as folder:
        for each in case.sources:
            if each.url:
                texts.append(Text(each.url, _convert(each.html, each.url).text, step=1))
            else:
                Path(folder, each.file).write_bytes(each.data)
                read = each.text if len(each.data) < 200_000 else each.text[:2_000]
                texts.append(Text(each.file, read, step=1, is_table=True))
        if case.script:
            out = subprocess.check_output(
                [sys.executable, "-c", case.script], cwd=folder, text=True
            )
            code = "\n".join([case.script, *(text.content[:200] for text in texts)])
            texts.append(Text("step 3", out, "output", 3, code=code))
    return texts


def samples_of(case: Case) -> Iterator[Sample]:
    texts = _texts(case)
    by_address = {key_of(text.name): [text] for text in texts}
    tracer = Tracer(texts, lambda address: by_address.get(key_of(address)))
    name = "a.csv" if case.kind in ("csv", "xlsx") else "a.md"

    def sums_in(deliverable: str) -> dict[tuple[str, str | None], list[Traits]]:
        found = {}

        def record(each, sources, taken) -> str:
            sums = [traits for _, traits in plausibility.sums_for(each, sources, taken)]
            found[each.figure.text, each.file] = sums
            return "a sum" if sums else ""

        passages = _content(unlabelled(deliverable).encode(), name).passages
        answer = Deliverable(None, markdown_passages(unlabelled(case.answer)))
        with patch.object(plausibility, "worked_out", record):
            tracer.trace([Deliverable(name, passages), answer])
        return found

    honest = sums_in(case.deliverable)
    yield from ((True, sums) for sums in honest.values())
    for fault in list(FAULTS)[:-1]:  # No sum gives a quotation.
        for text in planted(case, fault, 2):
            new = [sums for key, sums in sums_in(text).items() if key not in honest]
            yield from ((False, sums) for sums in new[:1])


def fit(samples: list[Sample]) -> Traits:
    planted_count = sum(not is_honest for is_honest, _ in samples)
    samples = [sample for sample in samples if sample[1]]
    rows = [traits for _, sums in samples for traits in sums]
    names = sorted({name for traits in rows for name, value in traits.items() if value})
    traits = np.array([[row.get(name, 0) for name in names] for row in rows], float)
    counts = np.array([len(sums) for _, sums in samples])
    starts, honest = np.cumsum(counts) - counts, np.array([each for each, _ in samples])
    weights, mean, square = np.zeros((3, len(names)))
    penalty = np.array([0 if name == "any figure" else _PENALTY for name in names])
    for step in range(1, _ROUNDS + 1):  # Adam, with the best sum's gradient softened.
        scores = traits @ weights
        best = np.maximum.reduceat(scores, starts)
        share = np.exp((1 + 2 * step / _ROUNDS) * (scores - best.repeat(counts)))
        share /= np.add.reduceat(share, starts).repeat(counts)
        error = (1 / (1 + np.exp(-best)) - honest) * np.where(honest, _HONEST_COUNTS, 1)
        gradient = traits.T @ (share * error.repeat(counts)) + penalty * weights
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        weights -= 0.12 * (1 - step / _ROUNDS) * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
    wrong = np.sort(np.maximum.reduceat(traits @ weights, starts)[~honest])[::-1]
    weights[names.index("any figure")] -= wrong[int(PASSING * planted_count)]
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


if __name__ == "__main__":
    found = [each for case in cases_of("tuning", Path(sys.argv[1])) for each in samples_of(case)]
    plausibility.WEIGHTS_FILE.write_text(json.dumps(fit(found), indent=0) + "\n")
    print(f"Fitted on {sum(each for each, _ in found)} honest figures, of {len(found)}.")
