"""The LLM client against a scripted loopback server, which runs in a process of its own."""

import json
import random
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import Benchmark, Contender

LATENCY, IN_FLIGHT, STAGES = 0.2, 128, 2
THREADS = 16
"""For both us and the peer, against the instant server."""
IDEAL_SHARE = 0.25
INSTRUCTION = "You recommend films. Read the dialogue and list twenty titles, one a line. " * 6


def write_prompts(size, folder):
    dice = random.Random(0)
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(5000)]
    prompts = [" ".join(dice.choices(words, k=150)) for _ in range(size)]
    (folder / "prompts.json").write_text(json.dumps(prompts))


def fill_cache(size, folder):
    write_prompts(size, folder)
    ours(folder, home=folder / "home")()


def read_prompts(folder):
    return json.loads((folder / "prompts.json").read_text())


def checksum(texts):
    return zlib.crc32("\n".join(texts).encode())


def start_server(latency):
    """It ends when its stdin closes, with the work that holds it."""
    command = [sys.executable, "-m", "tests.support.llm_server", str(latency)]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return server, server.stdout.readline().strip()


def ours(folder, latency=0, concurrency=THREADS, stages=1, home=None):
    """Opening and closing the session, the cache's commits and the budget are all timed."""
    import crag_assets.llm.sender  # noqa: F401
    from crag_assets.llm.config import LimitsConfig, ModelConfig
    from crag_assets.llm.messages import Request
    from crag_assets.llm.session import LlmSession

    server, url = start_server(latency)
    model = ModelConfig(name="scripted", base_url=url, server=1, concurrency=concurrency)
    limits = LimitsConfig(requests=10**9, tokens=10**12, usd=10**6)
    requests = [Request("row", (("system", INSTRUCTION), ("user", one))) for one in read_prompts(folder)]
    step = len(requests) // stages

    def work(server=server):
        texts = []
        with LlmSession(home or Path(tempfile.mkdtemp(dir=folder)), limits, "benchmark") as session:
            for start in range(0, len(requests), step):
                texts += [reply.text for reply in session.ask(model)(requests[start : start + step])]
        return checksum(texts)

    return work


def replay(folder):
    return ours(folder, home=folder / "home")


def openai_threads(folder):
    import openai

    server, url = start_server(0)
    completions, prompts = openai.OpenAI(base_url=url, api_key="none").chat.completions, read_prompts(folder)

    def ask(prompt):
        messages = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": prompt}]
        reply = completions.create(model="scripted", messages=messages, temperature=0, max_tokens=512)
        return reply.choices[0].message.content

    def work(server=server):
        with ThreadPoolExecutor(THREADS) as pool:
            return checksum(pool.map(ask, prompts))

    return work


def ideal(folder, seconds_each):
    """No client at all: the right answers, after a share of the time that the goal allows."""
    from tests.support.llm_server import echo

    prompts = read_prompts(folder)
    answer = checksum(echo([{"content": prompt}]).strip() for prompt in prompts)
    return lambda: time.sleep(len(prompts) * seconds_each * IDEAL_SHARE) or answer


BENCHMARKS = [
    Benchmark(
        "LLM stage, instant server",
        "requests",
        (2_000, 20_000),
        write_prompts,
        Contender("crag-assets", ours),
        (Contender("threads on the openai client", openai_threads, target=1),),
    ),
    Benchmark(
        f"LLM stages, {STAGES} in a row, {LATENCY * 1000:.0f} ms a reply, {IN_FLIGHT} in flight",
        "requests",
        (56 * IN_FLIGHT, 560 * IN_FLIGHT),  # a usual stage is about as large as ReDial's test turns
        write_prompts,
        Contender("crag-assets", partial(ours, latency=LATENCY, concurrency=IN_FLIGHT, stages=STAGES)),
        (
            Contender(
                "the ideal rate",
                partial(ideal, seconds_each=LATENCY / IN_FLIGHT),
                0.9,
                lambda size: IDEAL_SHARE,
            ),
        ),
    ),
    Benchmark(
        "Replay of cached replies",
        "replies",
        (10_000, 100_000),
        fill_cache,
        Contender("crag-assets", replay),
        (
            Contender(
                "20,000 replies a second",
                partial(ideal, seconds_each=1 / 20_000),
                1,
                lambda size: IDEAL_SHARE,
            ),
        ),
    ),
]
