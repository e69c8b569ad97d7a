"""What the command line takes from the settings files before an `Agent` reads them."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

from autoagent.cli.trust_prompt import asking_for_trust
from autoagent.config.sources import has_settings_files, load_environment
from autoagent.core.settings import SETTINGS


def from_files(flags: Mapping[str, Any], only: Collection[str] = SETTINGS) -> dict[str, Any]:
    """What the files add to the flags. At a terminal, this is where trust is asked for."""
    if not has_settings_files():
        return {}
    from autoagent.config.settings_files import file_options

    options = file_options(flags, load_environment(), asking_for_trust(), only=only)
    return {"continuous": True, **options} if options.get("overnight") else options


def for_batch(flags: Mapping[str, Any], *, is_remote: bool) -> dict[str, Any]:
    """The files here hold for every job, and those where a worker runs hold for none."""
    from autoagent.config.option_tables import with_lower
    from autoagent.config.options import read_options
    from autoagent.config.settings_files import counted
    from autoagent.memory.address import without_login
    from autoagent.ui.screen import Screen

    names, environment = [n for n, each in SETTINGS.items() if each.in_batch], load_environment()
    options = with_lower(read_options(flags), from_files(flags, names))
    for file, unused in counted(flags, environment, only=SETTINGS.keys() - {*names, "continuous"}):
        if unused:
            said = f"batch does not use {', '.join(unused)} of {file.toml.path}."
            Screen(sys.stderr).line((said, "yellow"))
    if memory := options.get("memory", environment.get(*SETTINGS["memory"].variables)):
        # No secret is sent to a cluster. Its workers have the password in their own variable.
        options["memory"] = without_login(memory) if is_remote else memory
    return options | {"no_settings": True}
