"""`run` and `resume`."""

from pathlib import Path
from typing import Annotated

from autoagent.cli import flags as f
from autoagent.cli.flags import flag


def run(
    goals: Annotated[
        list[str] | None,
        flag("--goal", metavar="TEXT", help='A goal; repeat for more. "-" reads standard input.'),
    ] = None,
    goal_file: Annotated[
        Path | None, flag("--goal-file", metavar="FILE", help="A file that holds a goal.")
    ] = None,
    name: Annotated[str | None, flag("--name", metavar="TEXT", help="The agent's name.")] = None,
    role: Annotated[str | None, flag("--role", metavar="TEXT", help="What the agent is.")] = None,
    constraints: Annotated[
        list[str] | None, flag("--constraint", metavar="TEXT", help="A rule to keep.")
    ] = None,
    resources: Annotated[
        list[str] | None, flag("--resource", metavar="TEXT", help="Something to know or use.")
    ] = None,
    ai_settings: Annotated[
        Path | None, flag("-C", "--ai-settings", metavar="FILE", help="AutoGPT's ai_settings.yaml.")
    ] = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    files: Annotated[
        list[Path] | None,
        flag("-f", "--file", metavar="PATH", help="Copy a file or folder into the workspace."),
    ] = None,
    continuous: f.Continuous = None,
    max_steps: f.MaxSteps = None,
    max_cost: f.MaxCost = None,
    max_tokens: f.MaxTokens = None,
    max_minutes: f.MaxMinutes = None,
    check: f.Check = None,
    model: f.Model = None,
    fast_model: f.FastModel = None,
    base_url: f.BaseUrl = None,
    profile: f.Profile = None,
    format: f.Format = None,
    temperature: f.Temperature = None,
    reasoning_effort: f.ReasoningEffort = None,
    max_reply_tokens: f.MaxReplyTokens = None,
    context_tokens: f.ContextTokens = None,
    allow: f.Allow = None,
    deny: f.Deny = None,
    allow_hosts: f.AllowHosts = None,
    allow_read: f.AllowRead = None,
    allow_network: f.AllowNetwork = None,
    no_sandbox: f.NoSandbox = None,
    team: Annotated[Path | None, flag("--team", metavar="FILE", help="A team file.")] = None,
    mcp: f.Mcp = None,
    plugins: f.Plugins = None,
    json: f.Json = False,
) -> None:
    """Work on goals until they are met or a cap is reached.

    \b
    Examples:
      autoagent run --goal "Write a haiku about rain to haiku.txt"
      autoagent run -c -l 30 --max-cost 1 -f sales.csv --goal "Chart sales by month"
      autoagent run -c -w . --check "pytest tests" --goal "Make the tests pass"
    """
    options = dict(locals())
    from autoagent.cli.run_agent import start

    start(options)


def resume(
    run: f.Run = None,
    message: Annotated[
        str | None, flag("-m", "--message", metavar="TEXT", help="A follow-up, or a hint.")
    ] = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    continuous: f.Continuous = None,
    max_steps: f.MaxSteps = None,
    max_cost: f.MaxCost = None,
    max_tokens: f.MaxTokens = None,
    max_minutes: f.MaxMinutes = None,
    check: f.Check = None,
    model: f.Model = None,
    fast_model: f.FastModel = None,
    base_url: f.BaseUrl = None,
    profile: f.Profile = None,
    temperature: f.Temperature = None,
    reasoning_effort: f.ReasoningEffort = None,
    max_reply_tokens: f.MaxReplyTokens = None,
    context_tokens: f.ContextTokens = None,
    allow: f.Allow = None,
    deny: f.Deny = None,
    allow_hosts: f.AllowHosts = None,
    allow_read: f.AllowRead = None,
    allow_network: f.AllowNetwork = None,
    no_sandbox: f.NoSandbox = None,
    mcp: f.Mcp = None,
    plugins: f.Plugins = None,
    json: f.Json = False,
) -> None:
    """Go on with a run after any stop.

    It keeps the run's settings, except for the flags given here. --deny adds to the run's
    denials, and -l N allows N more steps.

    \b
    Examples:
      autoagent resume -l 20
      autoagent resume --message "Now add a chart"
    """
    options = dict(locals())
    from autoagent.cli.run_agent import go_on

    go_on(options)
