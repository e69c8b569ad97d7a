"""Lets charts use an installed font for Chinese, Japanese and Korean, with no set-up."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache

_MACOS_FAMILIES = ["Hiragino Sans GB", "Apple SD Gothic Neo"]
_SECONDS = 10
_WARNINGS = re.compile(r"^.*UserWarning: Glyph \d+ .* missing from .*\n(?:  .*\n)?", re.M)
_UNKNOWN_FAMILY = re.compile(r"^findfont: .*\n", re.M)
_ADVICE = (
    "[No installed font has some of the chart's characters, so they show as empty boxes. Label it "
    "in English, or the user can install a font: apt install fonts-noto-cjk.]\n"
)


@cache
def chart_settings() -> tuple[str, str]:
    """A matplotlibrc, and a name for the font cache that changes when these fonts do."""
    families = _MACOS_FAMILIES if sys.platform == "darwin" else _installed_families()
    # Matplotlib falls back glyph by glyph along this list.
    settings = f"font.family: {', '.join(['sans-serif', *families])}\n"
    return settings, re.sub(r"\W+", "-", " ".join(["matplotlib", *families]))[:100]


def _installed_families() -> list[str]:
    """One for each script, as a family that is missing would be warned of for every label."""
    rows: list[str] = []
    if program := shutil.which("fc-list", path="/usr/bin:/usr/local/bin"):
        with suppress(OSError, subprocess.SubprocessError):
            query = [program, "--format", "%{index}\t%{family[0]}\t%{lang}\n", ":charset=3002"]
            listed = subprocess.run(query, capture_output=True, env={}, timeout=_SECONDS).stdout
            rows = listed.decode(errors="replace").splitlines()
    # Matplotlib may know only the first face of a collection.
    fonts = sorted((r.split("\t")[1:] for r in rows if r.startswith("0\t")), key=_prefers_sans)
    best = (
        next((family for family, languages in fonts if script in languages.split("|")), None)
        for script in ("zh-cn", "ja", "ko")
    )
    return [family for family in dict.fromkeys(best) if family]


def _prefers_sans(font: list[str]) -> tuple[bool, str]:
    return "Sans" not in font[0], font[0]


def without_font_warnings(output: str) -> str:
    """One line in place of a warning for each character."""
    if "findfont: " not in output and "Glyph " not in output:
        return output
    output, count = _WARNINGS.subn("", f"{output}\n")
    return (_UNKNOWN_FAMILY.sub("", output).rstrip("\n") + "\n" + _ADVICE * bool(count)).strip("\n")
