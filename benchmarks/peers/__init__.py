"""Cost and time beside other agents: `python -m benchmarks.peers --help`.

Each step reads another 2 KB file. We have every default command, the journal, snapshots and loop
detection. The libraries have five tools for files, shell and search; pi and Codex CLI have their
own. pi needs Node.js 22.19. Seven rounds take about five minutes.

The bill counts four characters as a token. The start that a request shares with the one before
costs a tenth. Our handovers count, but no model pays a step to read an old result again.
pydantic-ai trims with `ClearToolResults(keep_pairs=10)` and `CompactionThreshold(tokens=100_000)`
or, tuned, whenever that saves 7,000 tokens. Both sides keep the last ten results whole.

The start runs up to the first request. Own time runs from the end of a reply to the next request.
It is the median of the 50 steps around the one named, over rounds in which the agents take turns.
"""
