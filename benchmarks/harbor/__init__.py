"""autoagent as an agent of Harbor, which runs Terminal-Bench.

It installs the clone's last commit in each task's container, and runs it there with `--no-sandbox
--leave-running`. Harbor's `--ak flags="--max-cost 2"` adds flags. To try it without Docker, run
`python -m benchmarks.harbor.trial HARBOR_PYTHON`.
"""
