"""The goals that the small profile was tuned on, by subject (model-labelled)."""

from benchmarks.goals.tuning import code, editing, moving, settings, tables, web, writing

TASKS = [
    task
    for subject in (writing, editing, moving, settings, tables, code, web)
    for task in subject.TASKS
]
