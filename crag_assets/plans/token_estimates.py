"""Rough sizes of each LLM stage's requests, for estimates made before its inputs exist."""

from collections.abc import Callable

import pandas as pd

from crag_assets.crag.extract import EXTRACT_PROMPT_TOKENS, EXTRACT_REPLY_TOKENS, ExtractionConfig
from crag_assets.crag.labelling import context_turns
from crag_assets.crag.prompting import Prompt, transcript
from crag_assets.dialogue.query import read_queries
from crag_assets.evaluate.sampling import sample_ids
from crag_assets.pipeline.stage import CHARS_A_TOKEN, Stage, TokenEstimate

TITLE_TOKENS = 6
PLOT_TOKENS = 70
_SCORE_TOKENS = 4
_FORM_TOKENS = 55


def listing(
    queries: Stage, prompt: Prompt, n: int, hint_tokens: int = 0, unliked_only: bool = False
) -> TokenEstimate:
    return _per_turn(queries, prompt, hint_tokens, n * (TITLE_TOKENS + 2), unliked_only)


def judging(queries: Stage, prompt: Prompt, candidates: int) -> TokenEstimate:
    echoed = 0 if prompt.mode == "thrifty" else TITLE_TOKENS
    return _per_turn(queries, prompt, candidates * TITLE_TOKENS, candidates * (echoed + _SCORE_TOKENS))


def _per_turn(
    queries: Stage, prompt: Prompt, read: int, written: int, unliked_only: bool = False
) -> TokenEstimate:
    def texts(rows: pd.DataFrame) -> list[str]:
        asked = (query for query in read_queries(rows) if not (unliked_only and query.liked))
        return [*dict.fromkeys(transcript(query, prompt.max_chars) for query in asked)]

    shared = len(prompt.instruction) // CHARS_A_TOKEN + _FORM_TOKENS
    return TokenEstimate(queries, texts, shared + read, written, shared)


def labelling(turns: Stage, config: ExtractionConfig, n: int | None) -> TokenEstimate:
    def texts(rows: pd.DataFrame) -> list[str]:
        return _packed(rows.loc[rows["turn_id"].isin(sample_ids(rows["turn_id"], n)), "text"], config)

    return _reading(turns, texts, config)


def reading_context(queries: Stage, config: ExtractionConfig, marked: bool) -> TokenEstimate:
    def texts(rows: pd.DataFrame) -> list[str]:
        said = context_turns(rows)
        if marked:
            said = said[said["item_ids"].map(len) > 0]
        return _packed(said["text"], config)

    return _reading(queries, texts, config)


def _reading(
    over: Stage, texts: Callable[[pd.DataFrame], list[str]], config: ExtractionConfig
) -> TokenEstimate:
    shared = EXTRACT_PROMPT_TOKENS
    return TokenEstimate(over, texts, shared, EXTRACT_REPLY_TOKENS * _pack_size(config), shared)


def _pack_size(config: ExtractionConfig) -> int:
    return config.pack_size if config.mode == "thrifty" else 1


def _packed(texts: pd.Series, config: ExtractionConfig) -> list[str]:
    distinct, size = texts.drop_duplicates().tolist(), _pack_size(config)
    return ["".join(distinct[at : at + size]) for at in range(0, len(distinct), size)]


def annotating(catalog: Stage, turns: int | None, k: int) -> TokenEstimate:
    """At most: every retrieved item is another."""
    most = None if turns is None else turns * k
    return TokenEstimate(
        catalog,
        lambda rows: rows["title"][:most].tolist(),
        prompt_tokens=250,
        reply_tokens=60,
        shared_tokens=150,
    )
