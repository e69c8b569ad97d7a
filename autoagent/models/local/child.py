"""The engine's process. Run as a script, it imports nothing of autoagent.

It reads its settings as one line of JSON, answers with its address once the model is loaded,
and ends when its standard input closes, as it does however the parent ends.
"""

import json
import os
import sys
import threading
from typing import Any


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


def _serve(model: str, name: str, key: str, context_tokens: int, prefixes: str) -> Any:
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = model
    params.model_alias = {name}
    params.n_ctx = context_tokens
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.slot_save_path = prefixes + os.sep
    params.verbosity = 1  # errors only
    params.cache_ram_mib = 2048
    return xllamacpp.Server(params)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
