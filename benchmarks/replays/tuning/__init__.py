"""The pairs that the rules were mended on."""

from benchmarks.replays.tuning import exports, false_starts, lists, office, ranges, sales

PAIRS = [
    pair for each in (sales, office, false_starts, exports, ranges, lists) for pair in each.PAIRS
]
