"""Starts and stops llama.cpp's server, in a process of its own."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

from crag_assets.cores import usable_cores
from crag_assets.errors import CragError

_LARGEST_LOG = 10 << 20


class EmbeddedServer:
    def __init__(self, model: Path, context_tokens: int, slots: int, log: Path) -> None:
        """Start the server, and wait until it listens."""
        self.key = secrets.token_urlsafe(24)
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb" if log.exists() and log.stat().st_size > _LARGEST_LOG else "ab") as log_file:
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("server_process.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log_file,
                # Threads that spin while they wait bring a busy machine almost to a halt.
                env={"OMP_WAIT_POLICY": "passive", **os.environ},
                start_new_session=True,
                bufsize=0,
            )
        assert self._process.stdin and self._process.stdout
        settings = {
            "model": str(model),
            "context_tokens": context_tokens,
            "slots": slots,
            "threads": usable_cores(),
            "key": self.key,
        }
        try:
            # Other users can read a command line, so the key goes through the pipe.
            self._process.stdin.write(json.dumps(settings).encode() + b"\n")
            address = self._process.stdout.readline().decode().strip()
            if not address:
                raise CragError(
                    f"Cannot load {model}: it may be damaged, or too large for memory. See {log}."
                )
        except BaseException:
            self.stop()
            raise
        self.url = f"{address}/v1"

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        with self._process:
            self._process.kill()
