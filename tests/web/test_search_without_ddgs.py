import sys

import pytest

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.web.search import Searcher
from tests.web.loopback import allowing


def test_the_refusal_names_the_package_and_the_other_backends(monkeypatch):
    monkeypatch.setitem(sys.modules, "ddgs", None)
    with pytest.raises(CommandError, match=r"needs ddgs.*SEARXNG_URL"):
        Searcher(allowing(), Environment({})).search("rain", lambda: None)
