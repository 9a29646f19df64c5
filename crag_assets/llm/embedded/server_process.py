"""The embedded server's process. Settings come in on stdin, and its address goes out on stdout."""

import json
import os
import sys
import threading
import time
from typing import Any

_PROMPT_CACHE_MIB = 2048
_TOKENS_AT_ONCE = 128
"""llama.cpp computes attention over a whole micro-batch before it applies the mask, so a small one wastes less."""


def _end_with(parent: int) -> None:
    """Exit when the parent process dies.

    The end of stdin is not enough, since the parent's forks could hold the pipe open. So this watches for the
    parent's id to change. It never changes on Windows, but there are no forks there, so the end of stdin stops the
    server.
    """
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(0)


def _start(settings: dict[str, Any]) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["model"]
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [settings["key"]]
    params.endpoint_slots = False
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["context_tokens"] * settings["slots"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    # With flash attention, a reply depends on how much of its prompt the request before it shared.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.n_ubatch = _TOKENS_AT_ONCE
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    return xllamacpp.Server(params)


def main() -> None:
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    parent = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # whatever llama.cpp prints belongs in the log
    server = _start(json.loads(sys.stdin.readline()))
    print(server.listening_address, file=parent, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
