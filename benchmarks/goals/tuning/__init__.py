"""The goals that the small profile was tuned on, by subject (model-labelled)."""

from benchmarks.goals.tuning import (
    code,
    earlier,
    editing,
    fresh,
    moving,
    settings,
    tables,
    web,
    writing,
)

TASKS = [
    task
    for subject in (writing, editing, moving, settings, tables, code, web, earlier, fresh)
    for task in subject.TASKS
]
