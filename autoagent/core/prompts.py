"""The templates in `prompts/`: TOML files whose values are Jinja strings."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the folder inside the package; a checkout has it alongside.
_FOLDER = next(p for p in (_PACKAGE / "prompts", _PACKAGE.parent / "prompts") if p.is_dir())
_JINJA = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@cache
def prompt_data(file: str) -> dict[str, Any]:
    """The parsed content of `prompts/<file>.toml`."""
    return tomllib.loads((_FOLDER / f"{file}.toml").read_text(encoding="utf-8"))


@cache
def _template(name: str) -> Template:
    file, key = name.split(".")
    return _JINJA.from_string(prompt_data(file)[key])


def render(template: str, /, **values: object) -> str:
    """Fill in a template named as `file.key`."""
    return _template(template).render(values).strip()
