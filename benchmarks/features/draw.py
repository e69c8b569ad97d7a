"""The features of one run, drawn from its seed."""

import random
from dataclasses import dataclass, fields

from tests.sandbox.sandboxes import METHODS

BRANCH, PROTECTED, READY = "night", "tests", "ready.txt"


@dataclass(frozen=True)
class Features:
    seed: int
    checkout: str
    sandbox: str
    place: str
    tries: str
    review: bool
    check: bool
    protect: bool
    background: bool
    small: bool
    clash: bool
    """The user and the run add to the end of one file, which no merge can settle."""

    @property
    def is_in_place(self) -> bool:
        return self.place == "in-place"

    @property
    def flags(self) -> list[str]:
        places = {"copy": ["--copy"], "hold": ["--hold"], "branch": ["--branch", BRANCH]}
        tries = {"attempts": ["--attempts", "2"], "best-of": ["--best-of", "2"]}
        return [
            *places.get(self.place, []),
            *tries.get(self.tries, ["--attempts", "1"]),
            *(["--verify"] if self.review else []),
            *(["--check", f"sleep 0.05; test -e {READY}"] if self.check else []),
            *(["--protect", PROTECTED] if self.protect else []),
            *(["--profile", "small", "--format", "json"] if self.small else []),
        ]

    @property
    def names(self) -> list[str]:
        drawn = [each.name for each in fields(self) if getattr(self, each.name) is True]
        return [self.checkout, self.sandbox, self.place, self.tries, *drawn]


def draw(seed: int) -> Features:
    dice = random.Random(seed)
    checkout = dice.choice(["no-git", "top", "worktree", "subfolder"])
    places = ["in-place", "copy", "hold", *([] if checkout == "no-git" else ["branch"])]
    return Features(
        seed,
        checkout,
        sandbox=dice.choice(METHODS),
        place=dice.choice(places),
        tries=dice.choice(["once", "once", "attempts", "best-of"]),
        review=dice.random() < 0.3,
        check=dice.random() < 0.5,
        protect=dice.random() < 0.5,
        background=dice.random() < 0.3,
        small=dice.random() < 0.25,
        clash=dice.random() < 0.25,
    )
