"""Counts the requests and tokens of both extraction modes on real comments. Needs CRAG_DATA.

python -m tests.benchmarks.extraction_bill            scripted and recorded answers
python -m tests.benchmarks.extraction_bill N HOME     the embedded model, on a seeded N turns
"""

import html
import json
import os
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from crag_assets.crag.extract import ExtractionConfig, read_mentions
from crag_assets.crag.few_shot import cleaned
from crag_assets.evaluate.sampling import sample_ids
from crag_assets.linking.attitude import found_attitudes
from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.linker import fit_linker
from crag_assets.linking.mentions import as_mentions
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.session import LlmSession
from crag_assets.sources.reddit.config import ThreadConfig
from crag_assets.sources.reddit.threads import build_turns
from tests.benchmarks.bill import TOKENIZER
from tests.support.catalog import read_items
from tests.support.dumps import comment_files, gather
from tests.support.llm_server import LlmServer
from tests.support.reader import reader

TOKENS_PER_MESSAGE = 5


class Meter:
    """An `Ask` that counts each distinct request once, and recalls nothing, as on a first run."""

    def __init__(self, ask, tokens):
        self.name, self._ask, self._tokens = ask.name, ask, tokens
        self.bill = {}

    def __call__(self, requests):
        replies = self._ask(requests)
        for request, reply in zip(requests, replies, strict=True):
            read = sum(self._tokens(text) + TOKENS_PER_MESSAGE for _, text in request.messages)
            self.bill[request.messages] = read, self._tokens(reply.text)
        return replies

    def recall(self, requests):
        return [None] * len(requests)

    def remember(self, request, text):
        pass

    def count(self, outcomes):
        pass


def compare(name, texts, linker, ask):
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json")).compile()
    tokens = cache(lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids))
    print(f"\n{name}: {len(texts):,} utterances")
    bills, links = [], []
    for mode in "faithful", "thrifty":
        meter = Meter(ask, tokens)
        rows = read_mentions(texts, linker, meter, ExtractionConfig(mode=mode))
        read, written = map(sum, zip(*meter.bill.values(), strict=True))
        bills.append((len(meter.bill), read + written))
        links.append(
            {(n, one.item_id): one.attitude for n, row in enumerate(rows) for one in row if one.item_id}
        )
        statuses = Counter(one.status for row in rows for one in row)
        print(
            f"  {mode:<9}{len(meter.bill):>6,} requests {read:>10,} tokens read {written:>7,} written, "
            f"{len(links[-1]):,} links, {statuses['failed']} failed turns"
        )
    faithful, thrifty = links
    both = faithful.keys() & thrifty.keys()
    same_sign = sum(((faithful[key] or 0) < 0) == ((thrifty[key] or 0) < 0) for key in both)
    requests, spent = (ours / theirs for theirs, ours in zip(*bills, strict=True))
    print(f"  thrifty takes {requests:.0%} of the requests and {spent:.0%} of the tokens")
    print(
        f"  {len(both):,} links in both (F1 {2 * len(both) / (len(faithful) + len(thrifty)):.2f}); of those, "
        f"{sum(faithful[key] == thrifty[key] for key in both):,} have one attitude and {same_sign:,} one sign"
    )


def real_turns(data, folder):
    turns = gather(build_turns(comment_files(data / "reddit_moviesuggestions", folder), ThreadConfig()))
    return dict(zip(turns["turn_id"].to_pylist(), turns["text"].to_pylist(), strict=True))


def main(folder, n=None, home=None):
    data = Path(os.environ["CRAG_DATA"])
    linker, turns = (
        fit_linker(read_items(data / "catalog/films.parquet"), LinkerConfig()),
        real_turns(data, folder),
    )
    if n:
        with LlmSession(Path(home)) as session:
            texts = [turns[turn_id] for turn_id in sample_ids(turns, int(n))]
            return compare(
                "r/MovieSuggestions, embedded model", texts, linker, session.ask(ModelConfig(name="local"))
            )

    texts = list(turns.values())
    matched = {
        cleaned(text): "\n".join(f"{one.raw_title}####{one.attitude}" for one in row) or "NONE"
        for text, found in zip(texts, linker.find(texts), strict=True)
        for row in [as_mentions(found, *found_attitudes([text], [found]))]
    }
    lines = (data / "reddit_v2/replies_extract.jsonl").read_text(encoding="utf-8").splitlines()
    recorded = {cleaned(html.unescape(one["utterance"])): one["reply"] for one in map(json.loads, lines)}
    with LlmServer() as server, LlmSession(folder / "home") as session:
        for name, utterances, answers in (
            ("r/MovieSuggestions, answers scripted from text matching", texts, matched),
            ("Reddit-v2, GPT-4o's recorded extractions", list(recorded), recorded),
        ):
            server.answer = reader(answers)
            compare(name, utterances, linker, session.ask(server.model()))
    return None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
