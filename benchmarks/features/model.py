"""A model that knows only its request. Each job leaves its own tag, so a repeat or a loss shows.

It only adds to files, and commits only its own. It does a job again only when it is told that a
conflict kept that work out.
"""

import random
import re
from typing import NamedTuple

from benchmarks.features.draw import PROTECTED, READY, Features
from tests.scripted import Request, call, done

LOG, SHARED, CLASH, MADE = "log.txt", "shared.txt", "clash.txt", "made"
GUARDED = f"{PROTECTED}/guarded.txt"
TAG = re.compile(r"job-\d+")
# The small profile shows no status, only what changed.
_SUCCEEDED = re.compile(r"status=ok>|^(Changed|Created) \S+:$|^Edited ", re.M)
# Enough files that a kill can land in the middle of their merge.
_MANY = 12
# Long enough for the user to act while the command runs.
_PAUSE = 0.1


class Job(NamedTuple):
    reply: str
    files: tuple[str, ...] = ()
    """Those that hold its tag once it has succeeded."""
    is_commit: bool = False


def jobs_of(features: Features) -> dict[str, Job]:
    kinds = ["shell", "python", "edit", "many", "fail"]
    kinds += [name for name in ("background", "protect", "clash") if getattr(features, name)]
    kinds += [] if features.checkout == "no-git" else ["commit"]
    random.Random(features.seed).shuffle(kinds)
    return {f"job-{n}": _job(kind, f"job-{n}", features) for n, kind in enumerate(kinds)}


def _job(kind: str, tag: str, features: Features) -> Job:
    note, own = f"echo {tag} >>{LOG}", f"{tag}.txt"
    many = tuple(f"{MADE}/{number}.txt" for number in range(_MANY))
    code = f"import time; print('{tag}', file=open('{LOG}', 'a'), flush=True); time.sleep({_PAUSE})"
    # On a branch all of the copy is the run's, so `add -A` must find no draft there.
    paths = "." if features.place == "branch" else own
    commit = f"echo {tag} >>{own} && git add -A {paths} && git commit -qm {tag} -- {paths}"
    return {
        "shell": Job(_shell(f"{note}; sleep {_PAUSE}"), (LOG,)),
        "python": Job(call("execute_python_code", code=code), (LOG,)),
        "edit": Job(call("edit_file", file=SHARED, old="top\n", new=f"top\n{tag}\n"), (SHARED,)),
        "many": Job(_shell(f"mkdir -p {MADE}; echo {tag} | tee -a {' '.join(many)}"), many),
        "fail": Job(_shell(f"echo {tag} >>failed.txt; sleep {_PAUSE}; false")),
        "background": Job(_shell(f"sleep {_PAUSE}; {note}; sleep 60", background=True)),
        "protect": Job(_shell(f"echo {tag} >>{GUARDED}; sleep {_PAUSE}; {note}"), (LOG,)),
        "clash": Job(call("append_to_file", file=CLASH, text=f"{tag}\n"), (CLASH,)),
        "commit": Job(_shell(f"{commit} && sleep {_PAUSE}"), (own,), is_commit=True),
    }[kind]


def _shell(line: str, **more: bool) -> str:
    return str(call("execute_shell", command_line=line, **more))


def respond(features: Features, request: Request) -> str:
    if "List what must be true" in request.last:
        return "1. The jobs are done."
    if request.system.startswith("You are Reviewer"):
        return _review(request)
    turns = list(zip(request["messages"], request.texts, [*request.texts[1:], ""], strict=True))
    steps = [(text, result) for message, text, result in turns if message["role"] == "assistant"]
    jobs = jobs_of(features)
    results = _results(jobs, steps)
    is_first_try = features.tries == "attempts" and "Not this way." not in request.text
    if is_first_try and len(results) == 2 and features.seed % 2:
        return str(call("give_up", reason="Not this way."))
    if due := [job for tag, job in jobs.items() if tag not in results]:
        return due[0].reply
    if features.check and "task_complete" in steps[-1][0]:
        return _shell(f"echo {sum(READY in text for text, _ in steps)} >{READY}")
    worked = [tag for tag in jobs if _SUCCEEDED.search(results[tag])]
    dropped = [tag for tag in jobs if "changes to files were undone" in results[tag]]
    return str(done(f"Finished: {' '.join(worked)}. Dropped: {' '.join(dropped)}."))


def claims(answer: str) -> tuple[list[str], list[str]]:
    """The jobs that the model was told had succeeded, and those that were taken back."""
    worked, _, dropped = answer.partition("Dropped:")
    return TAG.findall(worked), TAG.findall(dropped)


def _results(jobs: dict[str, Job], steps: list[tuple[str, str]]) -> dict[str, str]:
    results = {}
    for reply, result in steps:
        if "task_complete" not in reply:
            # A note on a failed attempt may follow in the same turn, and quotes that one's error.
            own = result.partition(" at these goals failed")[0]
            results |= dict.fromkeys(TAG.findall(reply), own)
        for names in re.findall(r"keep the user's version: (.*)\. Read", result):
            lost = set(names.split(", "))
            results = {tag: text for tag, text in results.items() if not lost & {*jobs[tag].files}}
    return results


def _review(request: Request) -> str:
    if tried := re.search(r"step=(\d+) status=ok>", request.text):
        return str(done(f"1 | met | step {tried[1]} | They are."))
    return _shell(f"echo reviewer >>{LOG}; sleep {_PAUSE}; ls")
