"""The pairs that the rules were mended on."""

from benchmarks.replays.tuning import exports, false_starts, office, ranges, sales

PAIRS = [*sales.PAIRS, *office.PAIRS, *false_starts.PAIRS, *exports.PAIRS, *ranges.PAIRS]
