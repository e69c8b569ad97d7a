"""`commands`."""

import sys

from autoagent.cli import flags as f


def commands(
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    continuous: f.Continuous = None,
    allow: f.Allow = None,
    deny: f.Deny = None,
    no_sandbox: f.NoSandbox = None,
    base_url: f.BaseUrl = None,
    mcp: f.Mcp = None,
    plugins: f.Plugins = None,
    json: f.Json = False,
) -> None:
    """List what the agent can do here, and what it cannot."""
    options = {name: value for name, value in locals().items() if name != "json"}
    from contextlib import ExitStack

    from autoagent.app.assembly import toolkit
    from autoagent.cli.output import print_json
    from autoagent.config.options import settings_from
    from autoagent.config.sources import home_of, load_environment
    from autoagent.ui.screen import Screen

    environment, screen = load_environment(), Screen()
    with ExitStack() as closing:
        kit = toolkit(settings_from(options), environment, home_of(environment), (), closing)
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
                state = {"available": refusal is None, "reason": refusal}
                print_json({"type": "command", **about, "parameters": command.schema, **state})
                continue
            screen.line(
                (command.signature, "dim" if refusal else "bold"), (f"  [{command.effect}]", "dim")
            )
            screen.line(command.summary, margin="    ")
            if refusal:
                screen.line((f"Not offered. {refusal}", "yellow"), margin="    ")
