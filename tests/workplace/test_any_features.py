"""A few seeds of `python -m benchmarks.features`."""

from contextlib import closing

import pytest

from benchmarks.features.draw import draw
from benchmarks.features.processes import Processes
from benchmarks.features.trial import trial
from tests.sandbox.sandboxes import confined


@pytest.fixture(scope="module")
def processes():
    with closing(Processes()) as forks:
        yield forks


# A kill in the merge of a copy, and a branch with a review.
@pytest.mark.parametrize("seed", [49, 26])
def test_the_users_work_stays_whatever_the_features_and_the_kills(seed, processes, tmp_path):
    features = draw(seed)
    confined(tmp_path, features.sandbox).close()
    report = trial(features, processes, tmp_path / "trial")
    assert not report.broken, str(report)
