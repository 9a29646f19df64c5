"""Requests and tokens of the K sweep in both modes: python -m tests.benchmarks.bill [TURNS]

The dialogues are ReDial's test turns (CRAG_DATA) and the tokens SmolLM2's. A script writes the replies. How much
its lists for different K overlap decides how many titles the thrifty reranker sees, so both extremes are counted.
"""

import csv
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from crag_assets.sources.titles import split_year
from tests.support.llm_server import LlmServer
from tests.support.scripted import Scripted, run

SWEEPS = {
    "the authors' sweep": "zero_shot,crag_nr2,crag",
    "with crag_nr12": "zero_shot,crag_nr12,crag_nr2,crag",
}
TOKENS_A_MESSAGE = 5
TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def bill(home, script, tokenizer, **settings):
    spent = Counter()

    def answer(messages):
        reply = script(messages)
        texts = [*(message["content"] for message in messages), reply]
        spent.update(
            requests=1, tokens=sum(len(tokenizer.encode(text).ids) + TOKENS_A_MESSAGE for text in texts)
        )
        return reply

    with LlmServer(answer) as server:
        for name, systems in SWEEPS.items():
            run(home, server, "redial_study", systems=systems, limits__usd="none", **settings)
            yield name, spent.copy()


def main(turns=100):
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json")).compile()
    with Path(os.environ["CRAG_DATA"], "redial/movies_with_mentions.csv").open(encoding="utf-8") as file:
        titles = [
            split_year(row["movieName"])[0] for row in csv.DictReader(file) if int(row["nbMentions"]) > 5
        ]
    with tempfile.TemporaryDirectory() as home:
        for steady in (True, False):
            # A new model name makes each count start from an empty cache, while the data stages are reused.
            faithful, thrifty = (
                dict(
                    bill(
                        home,
                        Scripted(titles, steady),
                        tokenizer,
                        turns=turns,
                        mode=mode,
                        model=f"{mode}-{steady}",
                    )
                )
                for mode in ("faithful", "thrifty")
            )
            for name in SWEEPS:
                shares = "; ".join(
                    f"{what} a turn {faithful[name][what] / turns:,.1f} -> {thrifty[name][what] / turns:,.1f} "
                    f"({thrifty[name][what] / faithful[name][what]:.2f})"
                    for what in ("requests", "tokens")
                )
                print(
                    f"{name}, own titles {'the same' if steady else 'all new'} for each K: {shares}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
