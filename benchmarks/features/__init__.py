"""Features drawn at random, beside a user who keeps working: `python -m benchmarks.features`."""
