"""Labels texts with an LLM, and falls back on text matching where the LLM fails or is unreliable."""

from collections.abc import Mapping, Sequence

from crag_assets.crag.confirm import POSSIBLE
from crag_assets.crag.extract import ExtractionConfig, read_mentions
from crag_assets.crag.packs import SURE
from crag_assets.linking.attitude import may_be_unfavourable
from crag_assets.linking.finder import Found
from crag_assets.linking.linker import Linker
from crag_assets.linking.mentions import Mention, match_mentions
from crag_assets.linking.namesakes import Clues
from crag_assets.llm.messages import Ask
from crag_assets.store.output import NOTICE

_MOST_FAULTS, _FAULTS_BY_CHANCE = 0.25, 3
"""A model may make 0.25 errors for each sure title, and 3 more so that chance does not fail a small sample. A
strong model disagrees with text matching about half that often."""


def label_texts(
    texts: Sequence[str],
    linker: Linker,
    ask: Ask,
    config: ExtractionConfig,
    subjects: Sequence[str] = (),
    clues: Sequence[Clues] = (),
) -> tuple[list[list[Mention]], dict[str, str]]:
    """Return each text's mentions, and a notice if the model was unreliable.

    A text whose request failed gets text matching's mentions. If the model is unreliable, every text does.
    """
    rows = read_mentions(texts, linker, ask, config, subjects, clues)
    matched = match_mentions(texts, linker, clues)
    answered = {n: row for n, row in enumerate(rows) if not row or row[0].status == "ok"}
    if config.mode == "odds":
        is_unfit = {one.extractor for row in answered.values() for one in row} == {"none"}
    else:
        is_unfit = _is_unreliable(answered, texts, linker.find(texts, POSSIBLE, clues))
    labels = [
        row + matched[n] if n not in answered else matched[n] if is_unfit else row
        for n, row in enumerate(rows)
    ]
    return labels, unfit_notice(ask) if is_unfit else {}


def unfit_notice(ask: Ask) -> dict[str, str]:
    notice = (
        f"{ask.name} misread plain titles or attitudes, so text matching's labels stand in place of its own, with "
        "the extractor `none` in `mentions`. Name a stronger model, or check the prompts under [extraction]."
    )
    return {NOTICE: notice}


def _is_unreliable(
    rows: Mapping[int, Sequence[Mention]], texts: Sequence[str], found: Sequence[Sequence[Found]]
) -> bool:
    """Check whether the model too often misses a sure title, or reports a title or dislike that the text lacks."""
    plain = faults = 0
    for n, row in rows.items():
        sure = {one.item_id for one in found[n] if one.confidence >= SURE}
        linked = {one.item_id: one.attitude or 0 for one in row if one.item_id}
        plain += len(sure)
        faults += len(sure - linked.keys()) + len(linked.keys() - {one.item_id for one in found[n]})
        faults += 0 if may_be_unfavourable(texts[n]) else sum(attitude < 0 for attitude in linked.values())
    return faults > _FAULTS_BY_CHANCE + _MOST_FAULTS * plain
