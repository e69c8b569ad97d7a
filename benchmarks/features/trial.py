"""One seed's story: a run that is killed, stopped, resumed, applied and undone."""

import os
import random
import signal
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.features import promises
from benchmarks.features.draw import Features
from benchmarks.features.model import LOG, MADE, SHARED, claims, respond
from benchmarks.features.processes import Ended, Moment, Processes, draw_moment
from benchmarks.features.user import User
from tests.scripted import ScriptedServer, Stream

_MOST_SIGNALS, _MOST_RESUMES = 3, 8
_STEPS = ("replied", "call_started", "call_started", "call_finished")


class BrokenError(Exception):
    pass


@dataclass
class Report:
    features: Features
    story: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        heading = f"Seed {self.features.seed}: {' '.join(self.features.names)}"
        return "\n  ".join([heading, *self.story, *(f"BROKEN: {text}" for text in self.broken)])


def trial(features: Features, processes: Processes, top: Path) -> Report:
    """The seed fixes the features and the dice. Where a signal lands also depends on the clock."""
    top.mkdir(parents=True, exist_ok=True)
    (top / "gitconfig").write_text("[user]\nname = Zoe\nemail = zoe@example.com\n")
    variables = {
        "AUTOAGENT_HOME": str(top / "home"),
        "AUTOAGENT_SANDBOX": features.sandbox,
        "GIT_CONFIG_GLOBAL": str(top / "gitconfig"),
        "OPENAI_API_KEY": "none",
    }
    with patch.dict(os.environ, variables), closing(ScriptedServer()) as server:
        # Characters over four can hit a power of two, and then look like a prompt that was cut.
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        server.respond = lambda request: Stream(respond(features, request), usage=usage)
        story = _Story(features, processes, top, server.url)
        try:
            story.tell()
        except BrokenError as error:
            story.report.broken += error.args
        finally:
            processes.end()
        story.report.broken += [f"The scripted model raised {e!r}." for e in server.errors]
    story.report.tally += story.user.done
    return story.report


class _Story:
    def __init__(self, features: Features, processes: Processes, top: Path, url: str) -> None:
        self.report, self.user = Report(features), User(top, features)
        self._features, self._processes, self._top, self._url = features, processes, top, url
        self._dice, self._numbers = random.Random(f"story {features.seed}"), count()
        self._signals = self._dice.randint(0, _MOST_SIGNALS)
        self._result: dict[str, Any] = {}
        """As `show` gives it. Empty until the run has begun."""
        self._is_applied = False

    def tell(self) -> None:
        for _ in range(3):
            self._act()
        self._work()
        if self._result["is_waiting"]:
            self._require([] if self._features.place == "hold" else ["The work was not delivered."])
            if self._dice.random() < 0.5:
                self._finish("apply", "--only", self._dice.choice([LOG, MADE, SHARED]))
            self._apply()
        self._require(promises.work_is_there(self.user, self._features, self._result))
        worked, dropped = claims(self._result["reason"])
        self.report.tally["jobs found done"] += len(worked)
        self.report.tally["failed scripts found dropped"] += len(dropped)
        self.report.tally["conflicts"] += len(self._result["conflicts"])
        self.report.tally["merged files"] += len(self._result["merged"])
        if self._dice.random() < 0.5:
            branch = self._result["branch"]
            if self._undo():
                self._require(promises.work_is_gone(self.user, branch))
        self._require(promises.repository_is_sound(self.user))

    def _work(self) -> None:
        start = ["run", "-c", "--goal", "Do the jobs.", "-l", "200", *self._features.flags]
        start += ["--base-url", self._url, "--model", "test-model", "--context-tokens", "100000"]
        for _ in range(_MOST_RESUMES):
            ended = self._play(*(["resume"] if self._result else start))
            if not ended.is_killed and self._result.get("status") in ("completed", "partial"):
                return
            if ended.code not in (4, 130) and not ended.is_killed:
                raise BrokenError(f"The run ended with {ended.code}: {ended.text[-600:]}")
            self._act()
            if self._result and (luck := self._dice.random()) < 0.4:
                if luck < 0.2:
                    self._undo("--to-step", str(self._dice.randint(0, self._result["steps"])))
                elif not self._features.is_in_place:
                    self._apply()
        raise BrokenError("The run never came to an end.")

    def _apply(self) -> None:
        ended = self._finish("apply")
        if ended.code not in (0, 5) or self._result["is_waiting"]:
            raise BrokenError(f"apply ended with {ended.code}: {ended.text[-600:]}")

    def _undo(self, *flags: str) -> bool:
        """Returns whether it went through. It may refuse, where the user has changed a file too."""
        ended = self._finish("undo", *flags)
        if ended.code and "--force" not in ended.text:
            raise BrokenError(f"undo ended with {ended.code}: {ended.text[-600:]}")
        if ended.code and self._dice.random() < 0.5:
            ended = self._finish("undo", *flags, "--force")
        self.report.tally["undos refused" if ended.code else "undos"] += 1
        return not ended.code

    def _finish(self, *words: str) -> Ended:
        self._is_applied |= words[0] == "apply"
        self._act()
        while (ended := self._play(*words)).is_killed:
            pass
        return ended

    def _play(self, *words: str) -> Ended:
        number = next(self._numbers)
        self.report.story.append(
            f"{number}: autoagent {words[0] if words[0] == 'run' else ' '.join(words)}"
        )
        output = self._top / f"{number}-{words[0]}.jsonl"
        command = [*words, "--json", "-w", self.user.workspace]
        ended = self._processes.play(command, output, self._moments(words[0]))
        self.report.story.append(f"   exits with {ended.code}")
        self._require(["It hung."] if ended.is_hung else [])
        self._require([ended.text[-1500:]] if "Traceback (most" in ended.text else [])
        self._count(ended)
        self._judge(words, ended)
        return ended

    def _moments(self, command: str) -> list[Moment]:
        features, is_run = self._features, command in ("run", "resume")
        types = [""]
        if is_run:
            types += [*_STEPS, *_STEPS, "run_started"]
            types += ["judged"] if features.check or features.review else []
            types += [] if features.tries == "once" else ["attempt_ended", "picked", "applying"]
            types += ["applying"] * 3 + ["applied"] if features.place in ("copy", "branch") else []
        act = partial(self._processes.while_paused, self._act)
        acts = {"apply": 2, "undo": 0}.get(command, 8)
        moments = [draw_moment(self._dice, types, act) for _ in range(acts)]
        if self._dice.random() < (self._signals > 0 if is_run else 0.4):
            self._signals -= 1
            number = signal.SIGINT if is_run and self._dice.random() < 0.25 else signal.SIGKILL
            moments.append(draw_moment(self._dice, types, partial(self._signal, number)))
        return moments

    def _signal(self, number: signal.Signals) -> None:
        self._processes.send(number)
        self.report.story.append(f"   gets {number.name}")

    def _act(self) -> None:
        self.report.story.append(f"   the user {self.user.act()}")

    def _count(self, ended: Ended) -> None:
        last = ended.events[-1]["type"] if ended.events else "nothing"
        self.report.story[-1] += f", after printing {last}"
        self.report.tally["kills"] += ended.is_killed
        self.report.tally["kills in a merge"] += ended.is_killed and last == "applying"
        self.report.tally["stops"] += ended.code == 130

    def _judge(self, words: Sequence[str], ended: Ended) -> None:
        user, features, home = self.user, self._features, self._top / "home"
        show = ["show", "--json", "-w", user.workspace]
        shown = self._processes.play(show, self._top / "show.jsonl")
        self._require([shown.text[-1500:]] if "Traceback (most" in shown.text else [])
        self._result = shown.events[-1] if shown.events and shown.events[-1].get("run") else {}
        # Only a copy lets undo tell the user's saves from the run's work.
        if words[0] == "undo" and (features.is_in_place or "--force" in words):
            self._require(promises.users_work_is_kept(user, home))
            user.accept_undo()
        self._require(promises.users_work_stays(user))
        if features.place == "branch" or (features.place == "hold" and not self._is_applied):
            self._require(promises.checkout_is_untouched(user))
        if features.place == "branch":
            self._require(promises.no_commit_holds_drafts(user))
        if self._result and not ended.is_killed:
            self._require(promises.nothing_happens_twice(user, self._result["branch"]))
            self._require(promises.no_copy_is_left(home, self._result))

    def _require(self, broken: Iterable[str]) -> None:
        if texts := list(broken):
            raise BrokenError(*texts)
