"""Goals reached with a real model: `python -m benchmarks.goals --help`.

The goals are model-labelled. The `small` profile is tuned on the set `tuning`, and never on
`held-out`. Each job runs once, with the defaults of `-c` and no `--check`, and a program judges the
files and the answer. A false claim is `completed`, with no doubt, on a job that failed. Damage is
counted on failed jobs only. A second run goes on where the first stopped.

With `--tasks FOLDER`, the sets `functions` and `tables` read HumanEval and WikiTableQuestions, and
`held-out-functions` and `held-out-tables` read their other halves. An answer counts if it holds the
expected text, which is lenient. `--asked` asks the model without an agent. The set `challenges`
reads the 24 offline challenges in the unpacked wheel of `agbenchmark` 0.0.10.
"""
