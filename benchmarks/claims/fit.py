"""Set the weights by which tracing believes a match or a sum, from the tuning set.

    python -m benchmarks.claims.fit CLONES

Two logistic models, in which a figure scores as its likeliest match or sum does. Honest figures are
their positives, and planted ones their negatives. It rewrites `weights.json`.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection
from multiprocessing import Pool
from pathlib import Path
from unittest.mock import patch

import numpy as np

from autoagent.proof.claims import coincidence, plausibility
from autoagent.proof.claims.citations import key_of
from autoagent.proof.claims.deliverables import _content
from autoagent.proof.claims.operands import Traits
from autoagent.proof.claims.passages import markdown_passages
from autoagent.proof.claims.texts import Text
from autoagent.proof.claims.tracer import Deliverable, Tracer
from autoagent.proof.claims.weights import WEIGHTS_FILE
from autoagent.web.markdown import _convert
from benchmarks.claims.cases import Case, cases_of, unlabelled
from benchmarks.claims.plant import FAULTS, planted

PASSING = 0.045
"""The share of planted figures, of those in no source, that a sum may excuse."""
DISBELIEVED = 0.001
"""The share of honest matches, of those that are weighed, that may be taken for chance."""
_PENALTY, _HONEST_COUNTS, _ROUNDS = 1.5, 2, 300

Sample = tuple[bool, list[Traits]]
"""Whether a figure is honest, and its match or the sums that give it."""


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


def samples_of(case: Case) -> list[tuple[str, Sample]]:
    """Each with the model that it is for."""
    texts = _texts(case)
    by_address = {key_of(text.name): [text] for text in texts}
    tracer = Tracer(texts, lambda address: by_address.get(key_of(address)))
    name = "a.csv" if case.kind in ("csv", "xlsx") else "a.md"
    traits_of = coincidence.traits_of

    def weighed_in(text: str, known: Collection[tuple]) -> dict[tuple, list[Traits]]:
        found = {}

        def record_sums(each, sources, taken) -> str:
            if (key := ("sums", each.figure.text, each.file)) in known:
                return "a sum"
            found[key] = [traits for _, traits in plausibility.sums_for(each, sources, taken)]
            return "a sum" if found[key] else ""

        def record_match(each, match, *rest) -> Traits:
            if (key := ("matches", each.figure.text, each.file, match.text.name)) not in known:
                found[key] = [traits_of(each, match, *rest)]
            return {}

        written = [] if case.kind == "answer" else _content(text.encode(), name).passages
        answer = markdown_passages(text if case.kind == "answer" else unlabelled(case.answer))
        with (
            patch.object(plausibility, "worked_out", record_sums),
            patch.object(coincidence, "traits_of", record_match),
        ):
            tracer.trace([Deliverable(name, written), Deliverable(None, answer)])
        return found

    honest = weighed_in(unlabelled(case.deliverable), ())
    samples = [(key[0], (True, traits)) for key, traits in honest.items()]
    for fault in list(FAULTS)[:-1]:  # A quotation is not weighed.
        for text in planted(case, fault, 3):
            if new := weighed_in(unlabelled(text), honest):
                key = max(new)  # Its sums, if it has come to those.
                samples.append((key[0], (False, new[key])))
    return samples


def fit(samples: list[Sample], threshold: Callable[[np.ndarray, np.ndarray], float]) -> Traits:
    """`threshold` gets the scores of the honest figures and the planted ones, lowest first."""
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
    best = np.maximum.reduceat(traits @ weights, starts)
    weights[names.index("any figure")] -= threshold(np.sort(best[honest]), np.sort(best[~honest]))
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


if __name__ == "__main__":
    with Pool() as pool:
        of_cases = pool.map(samples_of, cases_of("tuning", Path(sys.argv[1])), 4)
    matches, sums = (
        [sample for samples in of_cases for kind, sample in samples if kind == wanted]
        for wanted in ("matches", "sums")
    )
    excused = int(PASSING * sum(not is_honest for is_honest, _ in sums))
    fitted = {
        "matches": fit(matches, lambda honest, _: honest[int(DISBELIEVED * len(honest))]),
        "sums": fit(sums, lambda _, wrong: wrong[-excused]),
    }
    WEIGHTS_FILE.write_text(json.dumps(fitted, indent=0) + "\n")
    print(f"Fitted on {len(matches)} matches, and {len(sums)} figures with none.")
