"""Writes docs/flags.md from the settings: .venv/bin/python scripts/write_flags.py"""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from autoagent.core.settings import SETTINGS, Setting, Settings

PAGE = Path(__file__).parents[1] / "docs" / "flags.md"
_OPENING = """\
# Flags

<!-- Written by scripts/write_flags.py. -->

To see the flags of any subcommand:

```sh
autoagent run --help
```

`run` takes those below, and also `--goal-file`, `-C`, `--detach` and `--json`. A flag with `...`
can be repeated. In [the library](library.md), an option is the first long flag with underscores, or
the name in brackets, and takes a list in place of repeats.

"""


def page() -> str:
    lines = [_entry(name, setting) for name, setting in SETTINGS.items()]
    fixed = ", ".join(f"`{_long(s)}`" for s in SETTINGS.values() if s.on_resume == "fixed")
    added = " and ".join(f"`{_long(s)}`" for s in SETTINGS.values() if s.on_resume == "add")
    closing = f"`resume` adds to {added}, and cannot change {fixed}."
    return _OPENING + "\n".join([*lines, "", closing, ""])


def _entry(name: str, setting: Setting) -> str:
    usage = setting.usage
    if choices := _choices(Settings.__annotations__[name]):
        usage += " " + "|".join(choices)
    if getattr(Settings, name) == ():
        usage += "..."
    option = "" if _long(setting) == "--" + name.replace("_", "-") else f" (`{name}`)"
    variable = f" Variable: `{setting.variables[0]}`." if setting.variables else ""
    return f"- `{usage}`{option}: {setting.help}{variable}"


def _long(setting: Setting) -> str:
    return next(flag for flag in setting.flags if flag.startswith("--"))


def _choices(kind: Any) -> tuple[str, ...]:
    return next((get_args(each) for each in get_args(kind) if get_origin(each) is Literal), ())


if __name__ == "__main__":
    PAGE.write_text(page())
