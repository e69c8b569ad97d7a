"""Names for tools and servers that code can call, and that `--allow` cannot mistake."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from autoagent.core.commands import Effect

MAX_NAME_CHARACTERS = 64
# What a cell of the kernel can already call.
_IN_CODE = {*dir(builtins), *keyword.kwlist, "agent", "CommandError", "SubtaskError"}


def group_names(servers: Sequence[str], taken: Iterable[str]) -> dict[str, str]:
    """Each server's own name, unless `--allow` would read that as something else."""
    used, groups = {*taken, *Effect}, {}
    for server in servers:
        is_usable = server not in used and server == server.strip() != "" and "," not in server
        groups[server] = server if is_usable else _free(f"mcp_{server}", {*used, *servers})
        used.add(groups[server])
    return groups


def command_names(
    tools: Mapping[str, Sequence[str]], taken: Iterable[str]
) -> dict[tuple[str, str], str]:
    """A name for each server's each tool: its own if that is free, else `server_tool`."""
    used = {*taken, *Effect, *_IN_CODE}
    offered = [(server, tool) for server in tools for tool in tools[server]]
    wanted = Counter(_identifier(tool) for _, tool in offered)
    names = {
        (server, tool): name
        for server, tool in offered
        if wanted[name := _identifier(tool)] == 1
        and name not in used
        and (name == server or name not in tools)
    }
    used |= {*names.values(), *tools}
    for server, tool in offered:
        if (server, tool) not in names:
            names[server, tool] = _free(f"{server}_{tool}", used)
            used.add(names[server, tool])
    return names


def _identifier(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")
    return (name if name[:1].isalpha() else f"tool_{name}".rstrip("_"))[:MAX_NAME_CHARACTERS]


def _free(wish: str, used: set[str]) -> str:
    name, number = _identifier(wish), 1
    while name in used:
        number += 1
        name = f"{_identifier(wish)}_{number}"
    return name
