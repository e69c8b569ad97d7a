"""A setting is one field, and everything else about it follows from that."""

import re

import pytest

from autoagent import Agent, AutoagentError
from autoagent.config.options import read_options, settings_for_resume, settings_for_start
from autoagent.core.environment import Environment
from autoagent.core.settings import SETTINGS, Settings


def flags_of(cli, subcommand):
    rows = re.findall(r"^  (-.*?)(?:  |$)", cli(subcommand, "--help").out, re.M)
    return set(re.findall(r"-[\w-]+", " ".join(rows)))


def test_each_field_is_a_flag_of_the_subcommands_that_its_rules_name(cli):
    run, resume, batch = (flags_of(cli, name) for name in ("run", "resume", "batch"))
    for name, setting in SETTINGS.items():
        flag = setting.flags[0]
        assert flag in run
        # These two are batch's own there: they make the rows, and are not passed on as they are.
        assert (flag in batch) == (setting.in_batch or name in ("job", "set"))
        assert (flag in resume) == (setting.on_resume != "fixed" or name == "workspace")


def test_a_resume_replaces_adds_or_keeps_as_the_field_says():
    stored = Settings(name="Ada", deny=("web",), max_cost=1.0)
    given = read_options({"name": "Bob", "deny": "execute", "max_cost": 2})
    resumed = settings_for_resume(stored, given)
    assert (resumed.name, resumed.deny, resumed.max_cost) == ("Ada", ("web", "execute"), 2)


def test_a_variable_fills_a_setting_that_was_not_given():
    environment = Environment({"FAST_LLM": "from-shell"})
    assert settings_for_start({}, environment).fast_model == "from-shell"
    assert settings_for_start({"fast_model": "given"}, environment).fast_model == "given"


def test_the_terminal_names_the_flag_and_the_library_the_option(cli):
    assert "--max-cost cannot be -1" in cli("run", "--goal", "x", "--max-cost", "-1").err
    with pytest.raises(AutoagentError, match="max_cost= cannot be -1"):
        Agent("x", max_cost=-1)
    with pytest.raises(AutoagentError, match=r"pass base_url=\. model='local' needs neither"):
        Agent("x", model="gpt-6-luna").run()
