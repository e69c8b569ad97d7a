"""Goals reached with a real model: `python -m benchmarks.goals --help`."""
