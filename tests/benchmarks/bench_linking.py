"""Linking noisy titles to 143,650 films, and finding mentions in real comments. Both need CRAG_DATA."""

import html
import json
import os
import random
import re
from pathlib import Path

from tests.benchmarks.harness import Benchmark, Contender

LOOP_SAMPLE, BATCH_SAMPLE = 25, 2000


def _data():
    if "CRAG_DATA" not in os.environ:
        raise SystemExit("The linking benchmarks need the real data sets: set CRAG_DATA to their folder.")
    return Path(os.environ["CRAG_DATA"])


def _fit(folder):
    from crag_assets.linking.config import LinkerConfig
    from crag_assets.linking.linker import fit_linker
    from tests.support.catalog import read_items

    items = read_items(_data() / "catalog/films.parquet").sort_values("popularity", ascending=False)
    fit_linker(items, LinkerConfig()).save(folder)
    return items


def _noisy(title, dice):
    """Every title is changed: by one typo or two, or in case and punctuation, or by losing its article."""
    roll = dice.random()
    if roll < 0.1 and title.startswith("The "):
        return title[4:]
    if roll < 0.25:
        return re.sub(r"[^\w ]", "", title.lower())
    for _ in range(1 + (len(title) > 15 and dice.random() < 0.3)):
        at, letter = dice.randrange(len(title)), dice.choice("abcdefghijklmnopqrstuvwxyz")
        pair = title[at : at + 2]
        title = (
            title[:at]
            + dice.choice([pair[1:], letter + pair, letter + pair[1:], pair[::-1]])
            + title[at + 2 :]
        )
    return title


def prepare_titles(size, folder):
    """Half of the films are drawn by their votes, as people name them, and half evenly."""
    items, dice = _fit(folder), random.Random(0)
    titles, votes = items["title"].tolist(), items["popularity"].tolist()
    truth = dice.choices(titles, votes, k=size // 2) + dice.choices(titles, k=size - size // 2)
    dice.shuffle(truth)
    case = {"ids": items["item_id"].tolist(), "titles": titles, "truth": truth}
    (folder / "case.json").write_text(json.dumps({**case, "asked": [_noisy(title, dice) for title in truth]}))


def _case(folder):
    case = json.loads((folder / "case.json").read_text())
    return case["asked"], case["titles"], case["truth"], case["ids"]


def _right(answers, truth):
    return [answer == title for answer, title in zip(answers, truth, strict=False)]


def _words(title):
    return re.findall(r"\w+", title.lower())


def our_links(folder):
    from crag_assets.linking.linker import Linker

    asked, titles, truth, ids = _case(folder)
    linker, title_of = Linker.load(folder), dict(zip(ids, titles, strict=True))
    return lambda: [_right(map(title_of.get, linker.link(asked)), truth)]


def loop(folder):
    from rank_bm25 import BM25Okapi
    from rapidfuzz.distance import Levenshtein

    asked, titles, truth, _ = _case(folder)
    lower, words = [title.lower() for title in titles], BM25Okapi(list(map(_words, titles)))

    def work():
        by_characters, by_words = [], []
        for title in map(str.lower, asked[:LOOP_SAMPLE]):
            distances = [Levenshtein.distance(title, other) for other in lower]
            by_characters.append(titles[distances.index(min(distances))])
            by_words.append(titles[words.get_scores(_words(title)).argmax()])
        return [_right(by_characters, truth), _right(by_words, truth)]

    return work


def batched(folder):
    import bm25s
    import numpy as np
    from rapidfuzz import fuzz, process, utils

    asked, titles, truth, _ = _case(folder)
    asked, plain = asked[:BATCH_SAMPLE], list(map(utils.default_process, titles))
    words = bm25s.BM25()
    words.index(list(map(_words, titles)), show_progress=False)

    def work():
        by_characters = []
        for start in range(0, len(asked), 500):
            batch = list(map(utils.default_process, asked[start : start + 500]))
            by_characters += list(
                process.cdist(batch, plain, scorer=fuzz.ratio, dtype=np.uint8, workers=-1).argmax(1)
            )
        by_words = words.retrieve([_words(title) or [""] for title in asked], k=1, show_progress=False)[0][
            :, 0
        ]
        return [_right([titles[at] for at in found], truth) for found in (by_characters, by_words)]

    return work


def no_less_accurate(ours, theirs):
    """A peer gives two answers and needs an LLM to choose, so it is credited with its better matcher."""
    n = len(theirs[0])
    own, best = sum(ours[0][:n]) / n, max(map(sum, theirs)) / n
    verdict = f"{own:.1%} right against {best:.1%}, on the same {n:,}"
    assert own >= best - n**-0.5 / 2, f"less accurate than chance explains: {verdict}"
    return verdict if own >= best else f"{verdict} (accuracy no lower: MISSED)"


def prepare_comments(size, folder):
    """People's real comments, bots aside, repeated to reach the size."""
    import zstandard

    _fit(folder)
    with zstandard.open(
        _data() / "reddit_moviesuggestions/MovieSuggestions_comments.zst", "rt", encoding="utf-8"
    ) as lines:
        comments = [
            one for one in map(json.loads, lines) if not re.search("bot$|^AutoMod", one["author"] or "")
        ]
    texts = [html.unescape(comment["body"]) for comment in comments]
    (folder / "texts.json").write_text(json.dumps([texts[at % len(texts)] for at in range(size)]))


def our_mentions(folder):
    import pandas as pd

    from crag_assets.linking.linker import Linker
    from crag_assets.linking.mentions import find_mentions

    texts, linker = json.loads((folder / "texts.json").read_text()), Linker.load(folder)
    turns = pd.DataFrame({"turn_id": map(str, range(len(texts))), "text": texts})
    return lambda: len(find_mentions(turns, linker))


BENCHMARKS = [
    Benchmark(
        "Link noisy titles to 143,650 films",
        "titles",
        (20_000, 200_000),
        prepare_titles,
        Contender("crag-assets", our_links),
        (
            Contender("edit-distance loop and rank-bm25", loop, 200, lambda size: LOOP_SAMPLE / size),
            Contender("batched rapidfuzz and bm25s", batched, 2, lambda size: BATCH_SAMPLE / size),
        ),
        no_less_accurate,
    ),
    Benchmark(
        "Mentions without an LLM",
        "comments",
        (20_000, 200_000),
        prepare_comments,
        Contender("crag-assets", our_mentions),
        goal="Goal: 20,000 comments a second.",
    ),
]
