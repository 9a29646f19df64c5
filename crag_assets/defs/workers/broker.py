"""The Celery app: its Redis broker, its queue, and the worker that serves it."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from crag_assets.errors import CragError
from crag_assets.store.digest import value_digest
from crag_assets.store.home import Home
from crag_assets.store.locks import lock

try:
    import redis
    from celery import Celery, signals
    from dagster_celery.executor import CeleryExecutor as CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task
    from kombu.exceptions import OperationalError
except ImportError:
    raise CragError("Workers need the celery extra: in a clone, pip install '.[celery]'.") from None

URL_VARIABLE = "CRAG_BROKER_URL"
"""The URL may hold a password, so it is read from the environment and never enters Dagster's history."""
OUTAGES = (redis.RedisError, OperationalError)
_ANSWER_SECONDS = 1


def queue_of(home: Home) -> str:
    """Homes that share a broker must not take each other's steps."""
    return f"crag-{value_digest(str(home.root))[:12]}"


@contextmanager
def connected() -> Iterator[Celery]:
    url = os.environ.get(URL_VARIABLE, "")
    if not url.startswith(("redis://", "rediss://")):
        raise CragError(f"Workers need Redis. Set {URL_VARIABLE} to its URL, as in redis://HOST:PORT/0.")
    try:
        with redis.Redis.from_url(url, socket_connect_timeout=5, socket_timeout=5) as client:
            client.ping()
        with make_app({"broker": url, "backend": url}) as app:
            yield app
    except (*OUTAGES, ValueError) as error:
        # Its own words are left out, since they may quote the URL.
        raise CragError(
            f"Cannot use the Redis server in {URL_VARIABLE} ({type(error).__name__}). Is it running?"
        ) from None


def count_workers(home: Home) -> int:
    with connected() as app:
        answers = app.control.inspect(timeout=_ANSWER_SECONDS).active_queues() or {}
    return sum(queue["name"] == queue_of(home) for queues in answers.values() for queue in queues)


def count_queued(app: Celery, home: Home) -> int:
    with app.connection_for_read() as connection:
        return connection.default_channel.queue_declare(queue_of(home)).message_count


@contextmanager
def on_each_task(receiver: Callable[..., None]) -> Iterator[None]:
    """It is given the `headers` and `body` of each task that this process sends."""
    signals.after_task_publish.connect(receiver)
    try:
        yield
    finally:
        signals.after_task_publish.disconnect(receiver)


def serve(home: Home, on_ready: Callable[[], None]) -> None:
    """Take one step at a time until stopped. A lock shows that the step is alive, however long it takes."""
    held = {}

    def take(task_id: str, **_: Any) -> None:
        held[task_id] = lock(home, f"task-{task_id}")
        held[task_id].acquire()

    def leave(task_id: str, **_: Any) -> None:
        held.pop(task_id).release()

    signals.task_prerun.connect(take, weak=False)
    signals.task_postrun.connect(leave, weak=False)
    signals.worker_ready.connect(lambda **_: on_ready(), weak=False)
    with connected() as app:
        create_task(app)
        app.conf.update(worker_disable_prefetch=True, broker_connection_max_retries=None)
        app.Worker(
            hostname=f"{os.getpid()}@{socket.gethostname()}",
            queues=[queue_of(home)],
            concurrency=1,
            loglevel="WARNING",
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
        ).start()
