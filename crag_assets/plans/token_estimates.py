"""Estimates the size of each LLM stage's requests, so that its cost can be forecast before its inputs exist."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from crag_assets.crag.context import context_turns
from crag_assets.crag.extract import EXTRACT_PROMPT_TOKENS, EXTRACT_REPLY_TOKENS, ExtractionConfig
from crag_assets.crag.own_step import likely_prompts
from crag_assets.crag.prompting import Prompt, transcript
from crag_assets.dialogue.query import read_queries
from crag_assets.evaluate.turn_sets import sample_turns
from crag_assets.llm.messages import CHARS_A_TOKEN
from crag_assets.pipeline.stage import Stage, TokenEstimate
from crag_assets.plugins import Plugin

TITLE_TOKENS = 6
PLOT_TOKENS = 70
_SCORE_TOKENS = 4
_FORM_TOKENS = 55
_OWN_REPLY_TOKENS = 100
_CANDIDATE_TOKENS, _MATCH_TOKENS = 30, 45
"""In the mode `odds`, one question has about this many tokens, including its share of the common text."""
_CHARS_A_MATCH = 90
"""On Reddit, a text has about one match to ask about, plus one for each run of this many characters."""


def listing(
    queries: Stage, prompt: Prompt, n: int, hint_tokens: int = 0, unliked_only: bool = False
) -> TokenEstimate:
    return _per_turn(queries, prompt, hint_tokens, n * (TITLE_TOKENS + 2), unliked_only)


def judging(queries: Stage, prompt: Prompt, candidates: int) -> TokenEstimate:
    if prompt.mode == "odds":
        once = _per_turn(queries, prompt, 0, 1)
        return replace(
            once, texts=lambda rows: [*once.texts(rows)] * candidates, new_tokens=_CANDIDATE_TOKENS
        )
    echoed = 0 if prompt.mode == "thrifty" else TITLE_TOKENS
    return _per_turn(queries, prompt, candidates * TITLE_TOKENS, candidates * (echoed + _SCORE_TOKENS))


def own_step(
    queries: Stage, plugin: Plugin, settings: dict[str, Any], max_chars: int, listed: int
) -> TokenEstimate:
    """Try the user's function on a turn of median length, and assume that it asks as much about every turn."""

    def texts(rows: pd.DataFrame) -> list[str]:
        middling = sorted(read_queries(rows), key=lambda query: len(transcript(query, max_chars)))[
            len(rows) // 2
        ]
        return likely_prompts(plugin, settings, max_chars, middling, listed) * len(rows)

    return TokenEstimate(queries, texts, 0, _OWN_REPLY_TOKENS, follows_up=True)


def _per_turn(
    queries: Stage, prompt: Prompt, read: int, written: int, unliked_only: bool = False
) -> TokenEstimate:
    def texts(rows: pd.DataFrame) -> list[str]:
        asked = (query for query in read_queries(rows) if not (unliked_only and query.liked))
        return [*dict.fromkeys(transcript(query, prompt.max_chars) for query in asked)]

    shared = len(prompt.instruction) // CHARS_A_TOKEN + _FORM_TOKENS
    return TokenEstimate(queries, texts, shared + read, written, shared)


def labelling(turns: Stage, config: ExtractionConfig, n: int | None) -> TokenEstimate:
    return _reading(turns, lambda rows: sample_turns(rows, n, seed=0), config)


def measuring(linker: Stage, read: Callable[[], list[Any]], config: ExtractionConfig) -> TokenEstimate:
    return _reading(linker, lambda _: pd.DataFrame({"text": [each.text for each in read()]}), config)


def reading_context(queries: Stage, config: ExtractionConfig, marked: bool) -> TokenEstimate:
    def turns(rows: pd.DataFrame) -> pd.DataFrame:
        said = context_turns(rows)
        return said[said["item_ids"].map(len) > 0] if marked else said

    return _reading(queries, turns, config, has_trial=not marked)


def _reading(
    over: Stage,
    turns: Callable[[pd.DataFrame], pd.DataFrame],
    config: ExtractionConfig,
    has_trial: bool = True,
) -> TokenEstimate:
    def for_each_match(rows: pd.DataFrame) -> list[str]:
        distinct = turns(rows)["text"].drop_duplicates()
        return [text for text in distinct for _ in range(1 + len(text) // _CHARS_A_MATCH)]

    if config.mode == "odds":
        return TokenEstimate(
            over, for_each_match, _FORM_TOKENS, 1, new_tokens=_MATCH_TOKENS, follows_up=has_trial
        )
    size, shared = config.pack_size if config.mode == "thrifty" else 1, EXTRACT_PROMPT_TOKENS

    def texts(rows: pd.DataFrame) -> list[str]:
        distinct = turns(rows)["text"].drop_duplicates().tolist()
        return ["".join(distinct[at : at + size]) for at in range(0, len(distinct), size)]

    return TokenEstimate(over, texts, shared, EXTRACT_REPLY_TOKENS * size, shared)


def annotating(catalog: Stage, turns: int | None, k: int) -> TokenEstimate:
    """Give an upper bound, by assuming that no item is retrieved twice."""
    most = None if turns is None else turns * k
    return TokenEstimate(
        catalog,
        lambda rows: rows["title"][:most].tolist(),
        prompt_tokens=250,
        reply_tokens=60,
        shared_tokens=150,
    )
