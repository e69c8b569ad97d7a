"""The engine's process. Run as a script, it imports nothing of autoagent.

It reads its settings as one line of JSON, answers with its address once the model is loaded,
and ends when its standard input closes, as it does however the parent ends.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_SET_ASIDE_MIB = 2048


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent).start()
    # The native library may print; only the address may reach the parent's pipe.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    server = _serve(**settings)
    print(server.listening_address, file=answer, flush=True)
    threading.Event().wait()


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def _end_with_parent_while_loading() -> None:
    """Loading blocks Python's threads. Have the closing pipe raise SIGIO, which is fatal."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def _serve(
    model: str, name: str, key: str, context_tokens: int, prefixes: str, template: str
) -> Any:
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = model
    params.model_alias = {name}
    params.chat_template = template
    params.n_ctx = context_tokens
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.slot_save_path = prefixes + os.sep
    params.verbosity = 1  # errors only

    devices = xllamacpp.get_device_info()
    cpu = next(device for device in devices if device["name"] == "CPU")
    if all(device["name"] in ("CPU", "BLAS") for device in devices):
        # On a CPU, flash attention slows writing down as the prompt grows.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.fit_params = False
    # The engine takes a thread for each physical core, even those that a container denies it.
    if (allowed := _allowed_cpus()) * 2 <= (os.cpu_count() or 1):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = allowed
    # Frames take turns. Set each prompt's state aside in memory, even when the next one looks
    # alike: otherwise frames that share a system message overwrite each other's steps.
    params.slot_prompt_similarity = 0
    params.cache_ram_mib = min(MAX_SET_ASIDE_MIB, cpu["memory_total"] // 2**20 // 8)
    _end_with_parent_while_loading()
    return xllamacpp.Server(params)


def _allowed_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no control group, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count, max(quota // period, 1))
    return count


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
