"""Features drawn at random, beside a user who keeps working: `python -m benchmarks.features`.

The features are copies, branches, attempts, the review, a check, `--protect`, background processes,
the kind of checkout and the sandbox.
"""
