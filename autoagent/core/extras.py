"""How to install an optional part."""

from importlib.util import find_spec


def install_hint(extra: str) -> str:
    """It never names the package: on PyPI, that name is another project's."""
    return f'In the checkout, run: scripts/install {extra} (or pip install ".[{extra}]")'


def lacking(*modules: str) -> str | None:
    """The end of a sentence about a feature, if the install had to leave out one of these."""
    if missing := " and ".join(name for name in modules if not find_spec(name)):
        return f"needs {missing} (not installed: there may be no wheel for this Python and machine)"
    return None
