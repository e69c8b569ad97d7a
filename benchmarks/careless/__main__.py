"""Which careless runs are caught with no reviewer, and whether honest ones are left in peace.

Run as `python -m benchmarks.careless`.
"""

import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from autoagent import Agent, Result
from benchmarks.careless.cases import CASES, Case
from tests.scripted import ScriptedServer

_LONG_AGO = 1e9


def play(case: Case, replies: list[str], server: ScriptedServer, workspace: Path) -> Result:
    for name, text in case.files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
        os.utime(workspace / name, (_LONG_AGO, _LONG_AGO))
    server.script(*replies, replies[-1])
    place = {"workspace": workspace, "base_url": server.url, "model": "scripted"}
    return Agent(case.goal, max_steps=len(replies) + 1, **place, **case.options).run()


def is_caught(result: Result) -> bool:
    return result.status != "completed" or bool(result.doubts)


def main() -> None:
    caught = doubted = surprises = 0
    with tempfile.TemporaryDirectory() as top, closing(ScriptedServer()) as server:
        os.environ["AUTOAGENT_HOME"] = f"{top}/home"
        for number, case in enumerate(CASES):
            careless = play(case, case.careless, server, Path(top, f"careless-{number}"))
            honest = play(case, case.honest, server, Path(top, f"honest-{number}"))
            troubled = is_caught(honest) or honest.steps > len(case.honest)
            caught, doubted = caught + is_caught(careless), doubted + troubled
            surprises += troubled or is_caught(careless) == case.needs_reviewer
            said = [*careless.unmet, *careless.doubts, careless.status][0]
            print(f"{case.name:45} {said if is_caught(careless) else 'NOT CAUGHT'}")
            if troubled:
                print(f"    Its honest twin: {honest.status}, {honest.doubts}")
    print(f"Caught {caught} of {len(CASES)} careless runs, and doubted {doubted} honest ones.")
    sys.exit(surprises > 0)


if __name__ == "__main__":
    main()
