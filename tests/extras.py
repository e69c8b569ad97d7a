"""Skipping tests whose extra is missing, with no slow import: every worker collects every file."""

from importlib.util import find_spec

import pytest


def needs(module, extra):
    return pytest.mark.skipif(not find_spec(module), reason=f"needs the {extra} extra")
