"""The three tasks' metrics: LoCoMo's official F1 and evidence recall, the judge's grades, Recall and NDCG."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean

import numpy as np
import pandas as pd
import pyarrow as pa

from crag_assets.evaluate.metrics import rank_measures, score_rows, summarise
from crag_assets.meminsight.attributes import failures
from crag_assets.meminsight.recommend import CUTOFFS, unnamed
from crag_assets.meminsight.selection import top_memories
from crag_assets.store.columns import column, records
from crag_assets.store.output import Output
from crag_assets.store.tables.conversations import ABSTENTION_CATEGORY
from crag_assets.store.tables.results import SET_SLICE

TUNING_CONVERSATIONS = 3
"""How many of LoCoMo's first conversations `hybrid`'s weights are set on. Results show the rest apart."""

EVIDENCE_CUTOFFS = (1, 5, 10)
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FILLER = re.compile(r"\b(a|an|the|and)\b")


def answer_f1(reply: str, gold: str | None, category: str) -> float:
    if category in ("adversarial", ABSTENTION_CATEGORY):
        return float("not mentioned" in reply.lower() or "no information available" in reply.lower())
    gold = gold or ""
    if category == "multi_hop":
        return fmean(max(_f1(part, wanted) for part in reply.split(",")) for wanted in gold.split(","))
    return _f1(reply, gold.split(";")[0] if category == "open_domain" else gold)


def evidence_recall(found: Sequence[str | int], evidence: Sequence[str | int]) -> float:
    """A question without evidence scores 0, and an id that names no turn is a miss, as officially."""
    return fmean(name in found for name in evidence) if evidence else 0.0


def score_questions(
    questions: pd.DataFrame,
    k: int = 5,
    retrievals: pd.DataFrame | None = None,
    answers: pd.DataFrame | None = None,
    question_attributes: pd.DataFrame | None = None,
    tuning_slices: bool = False,
    is_locomo: bool = True,
) -> Output:
    """Evidence recall of the retrievals and F1 of the answers. A question without attributes has failed.

    Only LoCoMo's protocol counts a question that has no evidence towards recall.
    """
    ids, users, categories = (column(questions, name) for name in ("question_id", "user_id", "category"))
    slices = [_slices(name, kind, is_locomo) for name, kind in records(questions, "question_set", "category")]
    unannotated, parts = failures(question_attributes), []
    if retrievals is not None:
        cutoffs = sorted({*EVIDENCE_CUTOFFS, k})
        turns = top_memories(retrievals, cutoffs[-1])
        sessions = {name: [turn.rpartition(":")[0] for turn in turns[name]] for name in ids}
        tuned = list(dict.fromkeys(users))[:TUNING_CONVERSATIONS]
        recall_slices = [
            [*names, "first_three" if user in tuned else "other_seven"] if tuning_slices else names
            for names, user in zip(slices, users, strict=True)
        ]
        for metric, found, wanted, scores_every_question in [
            ("evidence_recall", turns, column(questions, "evidence"), is_locomo),
            ("session_recall", sessions, column(questions, "evidence_sessions"), False),
        ]:
            scored = [scores_every_question or bool(some) for some in wanted]
            recalls = {
                (metric, cutoff): [
                    evidence_recall(found[name][:cutoff], some)
                    for name, some in zip(ids, wanted, strict=True)
                ]
                for cutoff in cutoffs
            }
            rows = score_rows(ids, users, recalls, [name in unannotated for name in ids], recall_slices)
            parts.append(rows.filter(pa.array(scored * len(cutoffs), pa.bool_())))
    if answers is not None:
        answers = answers.set_index("question_id").loc[ids].reset_index()
        replies = zip(column(answers, "answer"), column(questions, "answer"), categories, strict=True)
        failed = [
            status != "ok" or i in unannotated for i, status in records(answers, "question_id", "status")
        ]
        parts.append(
            score_rows(ids, users, {("f1", None): [answer_f1(*row) for row in replies]}, failed, slices)
        )
        parts.append(_usage_scores(ids, users, answers))
    return summarise(pa.concat_tables(parts))


def score_summaries(summaries: pd.DataFrame, judgements: pd.DataFrame | None = None) -> Output:
    ids, users = column(summaries, "session_id"), column(summaries, "user_id")
    judged = _judged_scores(ids, users, judgements)
    return summarise(pa.concat_tables([*judged, _usage_scores(ids, users, summaries)]))


def score_recommendations(
    recommendations: pd.DataFrame, cases: pd.DataFrame, judgements: pd.DataFrame | None = None
) -> Output:
    """Means per case. Titles that match no item, repeats and items already named give up their places."""
    ids, dialogue_ids = column(cases, "case_id"), column(cases, "dialogue_id")
    rows = recommendations.set_index("case_id").loc[ids].reset_index().merge(cases, on="case_id")
    units, ranks = [], []
    for unit, (listed, targets, named) in enumerate(records(rows, "item_ids", "targets", "named")):
        places = {item_id: rank for rank, item_id in enumerate(unnamed(listed, named), 1)}
        units += [unit] * len(targets)
        ranks += [places.get(target, 0) for target in targets]
    measures = rank_measures(np.array(units), np.array(ranks), CUTOFFS)
    parts = [
        score_rows(ids, dialogue_ids, measures, (rows["status"] != "ok").tolist()),
        _usage_scores(ids, dialogue_ids, rows),
        *_judged_scores(ids, dialogue_ids, judgements),
    ]
    return summarise(pa.concat_tables(parts))


def _slices(question_set: str | None, category: str | None, is_locomo: bool) -> list[str]:
    names = [f"{question_set}/{category}" if question_set else category] if category else []
    if question_set:
        names.append(SET_SLICE + question_set)
    return [*names, "without_adversarial"] if is_locomo and category != "adversarial" else names


def _judged_scores(
    subject_ids: list[str], dialogue_ids: list[str], judgements: pd.DataFrame | None
) -> list[pa.Table]:
    if judgements is None:
        return []
    parts, dialogue_of = [], dict(zip(subject_ids, dialogue_ids, strict=True))
    for metric, rows in judgements.groupby("metric", sort=False):
        ids, failed = column(rows, "subject_id"), (rows["status"] != "ok").tolist()
        values = {(metric, None): rows["value"].fillna(0.0).to_numpy()}
        parts.append(score_rows(ids, [dialogue_of[name] for name in ids], values, failed))
    return parts


def _usage_scores(subject_ids: Sequence[str], dialogue_ids: Sequence[str], rows: pd.DataFrame) -> pa.Table:
    """`memories_omitted` appears only when a prompt was cut, where it warns that the system saw less."""
    measures = {("memories_used", None): column(rows, "memories")}
    if rows["omitted"].any():
        measures["memories_omitted", None] = column(rows, "omitted")
    return score_rows(subject_ids, dialogue_ids, measures)


def _f1(reply: str, gold: str) -> float:
    said, wanted = _tokens(reply), _tokens(gold)
    shared = (said & wanted).total()
    return 2 * shared / (said.total() + wanted.total()) if shared else 0.0


def _tokens(text: str) -> Counter[str]:
    return Counter(map(_stemmer(), _FILLER.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()))


@cache
def _stemmer() -> Callable[[str], str]:
    """NLTK's, because the official scores rest on its departures from Porter's rules."""
    from nltk.stem import PorterStemmer

    return cache(PorterStemmer().stem)
