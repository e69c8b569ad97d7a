"""The flags that several subcommands share. A parameter has the name of its `Agent` option."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

DEFAULT_WORKSPACE = Path("workspace")


def flag(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Run = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]", help="A run's id. Default: the workspace's newest.", show_default=False
    ),
]
Workspace = Annotated[
    Path, flag("-w", "--workspace", metavar="DIR", help="The agent's folder. Default: ./workspace.")
]
Json = Annotated[bool, flag("--json", help="Print JSON Lines, and nothing else.")]

Model = Annotated[
    str | None,
    flag("--model", metavar="NAME", help='A model of the server, "local", or a .gguf file.'),
]
FastModel = Annotated[
    str | None, flag("--fast-model", metavar="NAME", help="A cheaper model for sub-agents.")
]
BaseUrl = Annotated[
    str | None, flag("--base-url", metavar="URL", help="An OpenAI-compatible server.")
]
Profile = Annotated[
    Literal["standard", "small"] | None,
    flag("--profile", help="How much guidance. Default: by the model's size."),
]
Format = Annotated[
    Literal["json", "react"] | None, flag("--format", help="The reply format to ask for.")
]
Temperature = Annotated[float | None, flag("--temperature", metavar="T", help="From 0 to 2.")]
ReasoningEffort = Annotated[
    str | None, flag("--reasoning-effort", metavar="LEVEL", help="Such as low or high.")
]
MaxReplyTokens = Annotated[
    int | None, flag("--max-reply-tokens", metavar="N", help="The longest reply.")
]
ContextTokens = Annotated[
    int | None, flag("--context-tokens", metavar="N", help="The window, reply included.")
]

Continuous = Annotated[
    bool | None, flag("-c/ ", "--continuous/--ask", help="Run unasked, or ask before each command.")
]
MaxSteps = Annotated[
    int | None,
    flag(
        "-l",
        "--max-steps",
        "--continuous-limit",
        metavar="N",
        help="Cap the steps. Default with -c: 50.",
    ),
]
MaxCost = Annotated[float | None, flag("--max-cost", metavar="USD", help="Cap the run's cost.")]
MaxTokens = Annotated[int | None, flag("--max-tokens", metavar="N", help="Cap the run's tokens.")]
MaxMinutes = Annotated[float | None, flag("--max-minutes", metavar="N", help="Cap the run's time.")]
Check = Annotated[
    str | None,
    flag(
        "--check", metavar="COMMAND", help="The work is done only when this shell command passes."
    ),
]

Allow = Annotated[
    list[str] | None, flag("--allow", metavar="X", help="An effect or command to run unasked.")
]
Deny = Annotated[
    list[str] | None, flag("--deny", metavar="X", help="An effect or command never to run.")
]
AllowHosts = Annotated[
    list[str] | None,
    flag("--allow-host", metavar="HOST[:PORT]", help="A private address that it may browse."),
]
AllowRead = Annotated[
    list[Path] | None, flag("--allow-read", metavar="PATH", help="A folder that code may read.")
]
AllowNetwork = Annotated[bool | None, flag("--allow-network", help="Give code the network.")]
NoSandbox = Annotated[bool | None, flag("--no-sandbox", help="Run code unconfined.")]
Mcp = Annotated[list[Path] | None, flag("--mcp", metavar="FILE", help="An mcpServers file.")]
Plugins = Annotated[
    list[Path] | None, flag("--plugin", metavar="FILE", help="A Python file of extra commands.")
]
