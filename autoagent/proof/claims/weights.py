"""How much each trait speaks for a match or a sum.

`benchmarks/claims/fit.py` sets the weights, and must be run again when a trait changes.
"""

import json
from pathlib import Path
from typing import Literal

from autoagent.proof.claims.operands import Traits

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, Traits] = json.loads(WEIGHTS_FILE.read_text())


def weight_of(traits: Traits, kind: Literal["matches", "sums"]) -> float:
    """Above zero, it is believed."""
    weights = WEIGHTS[kind]
    return sum(weights.get(name, 0) * value for name, value in traits.items())
