"""Listening for the routes' requests."""

import socket
from contextlib import suppress

import uvicorn

from crag_assets.cores import matrix_threads
from crag_assets.errors import CragError
from crag_assets.serving.recommender import Recommender
from crag_assets.serving.web.app import make_app
from crag_assets.serving.web.guard import checked_token

_BACKLOG = 1024
_SECONDS_TO_FINISH = 3


class Server:
    """Takes its port at once, so that clients may connect before `run`."""

    def __init__(self, recommender: Recommender, host: str, port: int, token: str | None) -> None:
        app = make_app(recommender, checked_token(host, token))
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=_BACKLOG)
        except OSError as error:
            raise CragError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
            ) from None
        # Connections inherit this. Without it, a reply's body waits 40 ms for its header's acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            app,
            loop="asyncio",  # uvloop accepts one connection a turn, so newcomers would wait behind all answers
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self.uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        # An answer's matrix products are so small that BLAS's own threads would only keep other cores spinning.
        with self._socket, matrix_threads(), suppress(KeyboardInterrupt):
            self.uvicorn.run([self._socket])
