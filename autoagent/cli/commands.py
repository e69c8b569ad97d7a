"""`commands`."""

import sys
from typing import Any

from autoagent.cli import flags as f


@f.with_settings(
    ["workspace", "continuous", "allow", "deny", "no_sandbox", "base_url", "mcp", "plugins"]
)
def commands(json: f.Json = False, **options: Any) -> None:
    """List what the agent can do here, and what it cannot."""
    from contextlib import ExitStack

    from autoagent.app.assembly import toolkit
    from autoagent.cli.output import print_json
    from autoagent.cli.settings_files import from_files
    from autoagent.config.option_tables import with_lower
    from autoagent.config.options import read_options, settings_for_start
    from autoagent.config.sources import home_of, load_environment
    from autoagent.ui.screen import Screen

    environment, screen = load_environment(), Screen()
    with ExitStack() as closing:
        given = with_lower(read_options(options), from_files(options))
        settings = settings_for_start(given, environment)
        kit = toolkit(settings, environment, home_of(environment), (), closing)
        for notice in kit.notices:
            Screen(sys.stderr).line((notice, "yellow"))
        for command in kit.registry:
            refusal = kit.policy.refusal(command)
            if json:
                about = {
                    "name": command.name,
                    "effect": command.effect,
                    "description": command.summary,
                }
                state = {"available": refusal is None, "reason": refusal and refusal.reason}
                print_json({"type": "command", **about, "parameters": command.schema, **state})
                continue
            screen.line(
                (command.signature, "dim" if refusal else "bold"), (f"  [{command.effect}]", "dim")
            )
            screen.line(command.summary, margin="    ")
            if refusal:
                screen.line((f"Not offered. {refusal.reason}", "yellow"), margin="    ")
