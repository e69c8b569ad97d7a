"""The manual's pages, and the examples on them."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def blocks(page, language):
    return [text for kind, text in _BLOCK.findall(PAGES[page]) if kind == language]


def prose(page):
    return _BLOCK.sub("", PAGES[page])


def spans(page):
    """What the prose has between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def shell_lines(page):
    return "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()


def commands(lines):
    """The arguments that `autoagent` gets from each line that starts it."""
    for line in lines:
        if not line.startswith(("autoagent ", "scripts/run ")):
            continue
        program, *args = takewhile(lambda w: w not in (">", "|"), shlex.split(line, comments=True))
        yield ["run", *args] if program == "scripts/run" and args[0].startswith("-") else args
