"""The process that an editor starts: its pipes, and its end."""

import asyncio
import os
import signal
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp import run_agent, stdio_streams

from autoagent.acp.server import Server
from autoagent.core.errors import UsageError

_READ_BYTES = 2**24


def serve(options: Mapping[str, Any], within: Path | None) -> None:
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        raise UsageError(
            "An editor starts `autoagent acp`, with pipes for its input and output: see "
            "docs/editors.md. At a terminal, use `autoagent chat`."
        )
    asyncio.run(_serve(Server(options, within)))


async def _serve(server: Server) -> None:
    reader, writer = await stdio_streams(_READ_BYTES)
    # The SDK has its own copies. No plugin or child process can now print into the protocol.
    os.dup2(2, 1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    serving = asyncio.create_task(run_agent(server.as_agent(), writer, reader))
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, serving.cancel)
    await asyncio.wait([serving])
    await server.close()
