"""The stage in which an LLM finds the mentions from which targets and training data are made."""

from functools import lru_cache
from pathlib import Path

import pandas as pd

from crag_assets.crag.extract import ExtractionConfig
from crag_assets.crag.fallback import label_texts
from crag_assets.evaluate.sampling import sample_ids
from crag_assets.linking.linker import Linker
from crag_assets.linking.mentions import find_mentions, mentions_frame, turn_columns
from crag_assets.llm.messages import Ask
from crag_assets.store.columns import among
from crag_assets.store.output import Output
from crag_assets.store.parquet import read_rows


def label_turns(
    turns: pd.DataFrame,
    linker: Linker,
    ask: Ask,
    config: ExtractionConfig,
    n: int | None,
    every: list[Path] | None,
) -> Output:
    """Label the turns with the model, or only those in a fixed sample of `n`, and the rest by text matching.

    `turns` may be one month of the data, so the sample is drawn from `every`, the files of all months.
    """
    sample = _sample(tuple(every), n) if every else turns["turn_id"]
    chosen = turns[among(turns["turn_id"], sample)]
    rest = turns.drop(index=chosen.index)
    turn_ids, texts, clues = turn_columns(chosen)
    rows, notes = label_texts(texts, linker, ask, config, turn_ids, clues)
    by_model = 0 if notes else len(chosen)
    counts = {"turns_by_model": by_model, "turns_by_text_matching": len(turns) - by_model}
    return Output(
        pd.concat([mentions_frame(turn_ids, rows), find_mentions(rest, linker)]), {**counts, **notes}
    )


@lru_cache(maxsize=1)
def _sample(turns: tuple[Path, ...], n: int | None) -> list[str]:
    """The sample is cached, since every month needs the same one."""
    return sample_ids(read_rows(turns, ["turn_id"])[0].to_pylist(), n)
