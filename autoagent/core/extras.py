"""How to install an optional part."""


def install_hint(extra: str) -> str:
    """It never names the package: on PyPI, that name is another project's."""
    return f'In the checkout, run: scripts/install {extra} (or pip install ".[{extra}]")'
