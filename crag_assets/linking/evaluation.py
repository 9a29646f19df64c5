"""Scores linking against Reddit-v2's model-labelled mentions."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.evaluate.metrics import summarise
from crag_assets.linking.attitude import found_attitudes
from crag_assets.linking.labelled import FILES, Half, labelled_attitudes, read_labelled
from crag_assets.linking.linker import Linker
from crag_assets.linking.mentions import Mention, as_mentions
from crag_assets.linking.tally import Tally
from crag_assets.sources.titles import yearless_key
from crag_assets.store.output import Output
from crag_assets.store.tables.results import SCORES


def score_linking(
    files: Sequence[Path], linker: Linker, half: Half, mentions: Sequence[Sequence[Mention]] | None = None
) -> pd.DataFrame:
    """Scores whose means are the micro-averaged measures: of a model's `mentions`, or else of text matching's.

    F1 is 2·TP / (found + labelled), which is the share of matched units among found and labelled mentions
    taken together. Measures that end in `_by_id` tell remakes apart; the others compare titles. Attitudes
    are scored on the mentions that were both found and labelled, if `files` ends with `ATTITUDES_FILE`.
    """
    utterances, attitudes = read_labelled(files, half), labelled_attitudes(files[len(FILES) :])
    texts = [each.text for each in utterances]
    is_text_matching = mentions is None
    if mentions is None:
        matches = linker.find(texts)
        mentions = list(map(as_mentions, matches, found_attitudes(texts, matches)))
    by_imdb = linker.index.by_imdb_number
    tally = Tally()

    def add(metric: str, subject: str, thread_id: str, item_id: str | None, others: Sequence[str]) -> None:
        titles = {_title(linker, other) for other in others}
        tally.add(metric, subject, thread_id, _title(linker, item_id) in titles)
        tally.add(f"{metric}_by_id", subject, thread_id, item_id in others)

    for number, (labelled, row) in enumerate(zip(utterances, mentions, strict=True)):
        items = [(title, by_imdb.get(int(imdb_id[2:]))) for title, imdb_id in labelled.links]
        known = [(title, linker.index.item_ids[item]) for title, item in items if item is not None]
        found, truth = (
            sorted({one.item_id for one in row if one.item_id}),
            sorted({item_id for _, item_id in known}),
        )
        for measure, own, others in ("precision", found, truth), ("recall", truth, found):
            for item_id in own:
                for metric in f"mention_{measure}", "mention_f1":
                    add(metric, f"{number}/{measure}/{item_id}", labelled.thread_id, item_id, others)
        read = {_title(linker, one.item_id): one.attitude for one in row}
        for place, linked in enumerate(linker.link([title for title, _ in known])):
            subject, (title, item_id) = f"{number}/{place}", known[place]
            if is_text_matching:
                add("link_accuracy", subject, labelled.thread_id, linked, [item_id])
            theirs, name = attitudes.get((labelled.text, title)), _title(linker, item_id)
            if theirs is not None and name in read:
                is_dislike = (read[name] or 0) < 0
                tally.add("attitude_accuracy", subject, labelled.thread_id, read[name] == theirs)
                tally.add("dislike_accuracy", subject, labelled.thread_id, is_dislike == (theirs < 0))
    if "mention_recall" not in tally.units:
        raise CragError("No labelled film is in the catalogue. Give one with IMDb ids, with --catalog.")
    return SCORES.frame(tally.scores())


def measure_linking(files: Sequence[Path], linker: Linker, half: Half) -> Output:
    return summarise(score_linking(files, linker, half))


def _title(linker: Linker, item_id: str | None) -> str | None:
    return item_id and yearless_key(linker.display(item_id))
