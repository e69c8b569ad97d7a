"""What the command line takes from the settings files before an `Agent` reads them."""

import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from autoagent.cli.trust_prompt import asking_for_trust
from autoagent.config.sources import dotenv_path, has_settings_files, load_environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import OVERNIGHT, SETTINGS


def ask_about_servers(flags: Mapping[str, Any]) -> None:
    """At a terminal. Elsewhere, or after a no, the run itself refuses."""
    if dotenv_path() and (ask := asking_for_trust()):
        from autoagent.config.acceptance import require_known_servers

        with suppress(UsageError):
            require_known_servers(load_environment(), flags, ask)


def from_files(flags: Mapping[str, Any], only: Collection[str] = SETTINGS) -> dict[str, Any]:
    """What the files add to the flags. At a terminal, this is where trust is asked for."""
    if not has_settings_files():
        return {}
    from autoagent.config.settings_files import file_options

    options = file_options(flags, load_environment(), asking_for_trust(), only=only)
    return {"continuous": True, **options} if options.get("overnight") else options


def over_job(flags: Mapping[str, Any], of_job: Mapping[str, Any]) -> dict[str, Any]:
    """All that beats the files in a run of a saved job, for `from_files`."""
    given = {name: value for name, value in flags.items() if value not in (None, (), [])}
    return {"goals": "the job's", **of_job, **given}


def for_batch(
    flags: Mapping[str, Any], *, is_remote: bool, of_job: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The files here hold for every job, and those where a worker runs hold for none.

    Workers take the result as flags, so it has nothing that a saved job's settings beat.
    """
    from autoagent.config.option_tables import with_lower
    from autoagent.config.options import read_options
    from autoagent.config.settings_files import counted
    from autoagent.memory.address import VARIABLE, without_login
    from autoagent.memory.shared import refuse_without_client
    from autoagent.ui.screen import Screen

    names = [name for name, each in SETTINGS.items() if each.in_batch]
    above = flags if of_job is None else over_job(flags, {"workspace": "each row's", **of_job})
    given = read_options(flags)
    ask_about_servers(above)
    environment = load_environment()  # It may have been trusted just now.
    options = with_lower(given, from_files(above, names))
    if not is_remote:  # Or every row would fail for it.
        environment.refuse_unknown_servers({**(of_job or {}), **options})
    if of_job and not flags.get("overnight"):  # What a file's `overnight` stands for gives way too.
        beaten = (of_job.keys() & OVERNIGHT.keys()) - given.keys() | {"overnight"}
        options = {name: value for name, value in options.items() if name not in beaten}
    for file, unused in counted(above, environment, only=SETTINGS.keys() - {*names, "continuous"}):
        if unused:
            said = f"batch does not use {', '.join(unused)} of {file.toml.path}."
            Screen(sys.stderr).line((said, "yellow"))
    in_variable = None if "memory" in (of_job or ()) else environment.get(VARIABLE)
    if memory := options.get("memory", in_variable):
        # No secret is sent to a cluster. Its workers have the password in their own variable.
        options["memory"] = without_login(memory) if is_remote else memory
        if not is_remote:
            refuse_without_client()
    return options | {"no_settings": True}
