"""`crag serve --model none`, warm, on a seeded catalogue with ratings and, with `CRAG_DATA`, on ReDial.

The server is a process of its own. Each request is one message in one of four forms, with titles drawn at random.
"""

import asyncio
import atexit
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil

from tests.benchmarks.harness import Benchmark, Contender

REQUESTS, WARM_UP = 2000, 200
ANSWERS_A_SECOND, P95_MS = 1000, 100
GENRES = ["Comedy", "Horror", "Drama", "Children", "Action", "Romance", "Sci-Fi", "Thriller"]
FORMS = ["like {} but funny", "I loved {}, and hated {}", "no horror; I saw {}", "a 90s thriller, not {}"]


def prepare(size, folder):
    import numpy as np
    import pandas as pd
    from wordfreq import top_n_list

    import crag_assets

    dice, words = random.Random(0), [word for word in top_n_list("en", 20_000)[2000:] if word.isalpha()]
    titles = [" ".join(dice.sample(words, dice.randint(2, 3))).title() for _ in range(size)]
    items = {
        "title": titles,
        "year": [dice.randint(1950, 2024) for _ in titles],
        "genres": ["|".join(dice.sample(GENRES, 2)) for _ in titles],
        "plot": [" ".join(dice.sample(words, 20)) for _ in titles],
    }
    pd.DataFrame(items).to_csv(folder / "items.csv", index_label="item_id")
    shares, numbers = 1 / np.arange(10, size + 10), np.random.default_rng(0)
    likes = {
        "user_id": numbers.integers(size, size=10 * size),
        "item_id": numbers.choice(size, 10 * size, p=shares / shares.sum()),
    }
    pd.DataFrame(likes).to_csv(folder / "likes.csv", index=False)
    (folder / "shop.toml").write_text(
        'catalog.source = "items"\ndata = {catalog = "items.csv", interactions = "likes.csv"}\n'
        'systems = ["ease", "ranker"]'
    )
    crag_assets.run(folder / "shop.toml", model="none", home=folder / "home")
    write_requests(titles, dice, folder)


def prepare_redial(size, folder):
    """A ranker that has learnt from dialogues also has an encoder and a second pass to run."""
    import crag_assets
    from tests.support.scripted import query

    crag_assets.run("redial", model="none", home=folder / "home")
    titles = query(
        folder / "home", "SELECT title FROM items SEMI JOIN catalog USING (item_id) ORDER BY item_id"
    )
    write_requests([title for (title,) in titles], random.Random(0), folder)


def write_requests(titles, dice, folder):
    texts = (dice.choice(FORMS).format(*dice.sample(titles, 2)) for _ in range(WARM_UP + REQUESTS))
    (folder / "requests.txt").write_text("\n".join(texts), encoding="utf-8")


class Client(asyncio.Protocol):
    """Sends its requests one after another on one connection. It parses no more than it must, because it shares
    the cores with the server."""

    def __init__(self, requests, done):
        self.requests, self.done, self.replies, self.received = iter(requests), done, [], b""

    def connection_made(self, transport):
        self.transport = transport
        self.send()

    def connection_lost(self, error):
        self.done.set_result(self.replies)

    def send(self):
        self.started = time.perf_counter()
        self.transport.write(request) if (request := next(self.requests, None)) else self.transport.close()

    def data_received(self, data):
        self.received += data
        head, gap, body = self.received.partition(b"\r\n\r\n")
        if gap and len(body) == int(re.search(rb"content-length: (\d+)", head)[1]):
            self.replies.append((1000 * (time.perf_counter() - self.started), body))
            self.received = b""
            self.send()


async def crowd(port, texts, count):
    """The milliseconds and the body of each reply."""
    head = (
        b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d"
    )
    bodies = (json.dumps({"text": text}).encode() for text in texts)
    requests = [head % len(body) + b"\r\n\r\n" + body for body in bodies]
    loop = asyncio.get_running_loop()
    ends = [loop.create_future() for _ in range(count)]
    for first, done in enumerate(ends):
        await loop.create_connection(partial(Client, requests[first::count], done), "127.0.0.1", port)
    shares = await asyncio.gather(*ends)
    return [shares[at % count][at // count] for at in range(len(texts))]


def clients(retriever, count, folder):
    command = [Path(sys.executable).with_name("crag"), "serve", "--port", "0", "--home", folder / "home"]
    command += ["--model", "none", "--retriever", retriever]
    server = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    atexit.register(server.terminate)
    port = int(re.search(r"http://\S+:(\d+)", server.stdout.readline())[1])
    texts = (folder / "requests.txt").read_text(encoding="utf-8").splitlines()

    def server_cpu():
        return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children(recursive=True)))

    def work():
        try:
            started, cpu = time.perf_counter(), server_cpu()
            replies = asyncio.run(crowd(port, texts[WARM_UP:], count))
            return replies, time.perf_counter() - started, server_cpu() - cpu
        finally:
            server.terminate()

    asyncio.run(crowd(port, texts[:WARM_UP], count))
    return work


def agree(alone, crowded):
    def ids(replies):
        return [[item["item_id"] for item in json.loads(body)["items"]] for _, body in replies]

    def figures(replies, seconds, cpu):
        p95 = statistics.quantiles([ms for ms, _ in replies], n=20)[-1]
        return len(replies) / seconds, p95, 1000 * cpu / len(replies)

    assert ids(alone[0]) == ids(crowded[0])
    rate, p95, cpu = figures(*crowded)
    verdict = "met" if rate >= ANSWERS_A_SECOND and p95 < P95_MS else "MISSED"
    return (
        f"same, no errors; p95 {figures(*alone)[1]:.1f} ms with one client; with 50, {rate:,.0f} answers a second, "
        f"p95 {p95:.0f} ms ({verdict}), {cpu:.2f} ms of the server's CPU each"
    )


def benchmark(name, retriever, unit, sizes, prepare):
    return Benchmark(
        f"serve, with {name}",
        unit,
        sizes,
        prepare,
        Contender(f"{REQUESTS:,} requests, one client", partial(clients, retriever, 1)),
        (Contender("the same, 50 clients at once", partial(clients, retriever, 50)),),
        agree,
        f"Target: {ANSWERS_A_SECOND:,} a second, p95 under {P95_MS} ms, with 50 clients. The columns are the clients'.",
    )


BENCHMARKS = [benchmark(each, each, "items", (2_000, 20_000), prepare) for each in ("ease", "ranker")]
if os.environ.get("CRAG_DATA"):
    BENCHMARKS.append(benchmark("ReDial's ranker", "ranker", "requests", (REQUESTS,), prepare_redial))
