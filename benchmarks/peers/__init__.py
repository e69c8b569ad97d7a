"""Cost and time beside other agent libraries: `python -m benchmarks.peers --help`."""
