"""How the report names systems, measures and numbers."""

import re
from collections import Counter
from collections.abc import Sequence

from crag_assets.report.query import Row

_SYSTEMS = {
    "popularity": "Popularity",
    "ease": "EASE",
    "ease_memory": "EASE with memory",
    "ranker": "Ranker",
    "semantic_ranker": "Semantic ranker",
    "blend": "Blend",
    "zero_shot": "Zero-shot",
    "self_reflection": "Self-reflection",
    "naive_rag": "Naive-RAG",
    "crag": "CRAG",
    "crag_nr2": "CRAG-nR2",
    "crag_nr12": "CRAG-nR12",
    "redial_autoencoder": "ReDial autoencoder",
    "kbrd": "KBRD",
    "kgsf": "KGSF",
    "unicrs": "UniCRS",
    "linker": "Text matching",
    "bm25": "BM25",
    "bm25_neighbours": "BM25 with neighbours",
    "dense": "Dense search",
    "rank_fusion": "Rank fusion",
    "hybrid": "Hybrid search",
    "hybrid_fitted": "Hybrid search, fitted",
    "history": "Whole history",
    "recent": "Most recent",
}
_FAMILIES = {"crag": "CRAG with", "blend": "Blend with", "meminsight": "MemInsight"}
SYSTEMS = {
    "popularity": "recommends the most liked items to everyone",
    "ease": "recommends what people liked together with the items that the dialogue names",
    "ranker": "is a model trained on the dialogues, with no LLM",
    "semantic_ranker": "is the ranker with a pretrained text embedder and a knowledge graph besides",
    "blend": "joins the ranker's scores to an LLM's list",
    "zero_shot": "asks the LLM for a list, and retrieves nothing",
    "self_reflection": "has the LLM rerank its own zero-shot list",
    "naive_rag": "shows the LLM K items whose descriptions are close to the dialogue",
    "crag": "retrieves K items, and has the LLM drop those that do not suit (reflection), write a list and rerank it",
    "crag_nr2": "is CRAG without the rerank",
    "crag_nr12": "is CRAG without reflection or rerank",
    "bm25": "searches the memories by their words",
    "bm25_neighbours": "searches the memories by their words and those of the turns beside them",
    "dense": "searches the memories by embedding",
    "rank_fusion": "merges the lists of the searches by words and by embedding",
    "hybrid": "searches by words, embedding, speaker and date together",
    "history": "gives the LLM all the memories, without attributes",
    "recent": "recommends the user's latest items again, with no LLM",
    "meminsight_attribute": "picks the memories whose attributes, written by an LLM, match the query's",
    "meminsight_mean": "searches by the mean embedding of each memory's attributes",
    "meminsight_whole": "searches by one embedding of all of a memory's attributes",
    "meminsight_comprehensive": "gives the LLM all the memories, with their attributes",
    "meminsight_events": "summarises from the attributes that tell of events",
}
STAGES = {
    "mentions": "reading titles and likes",
    "queries": "reading or guessing likes",
    "retrievals": "retrieval",
    "reflections": "reflection",
    "recommendations": "writing the list",
    "reranks": "reranking",
}
_MEASURES = {
    "recall": "the share of the really recommended items that are among the first {} of the list",
    "ndcg": "like recall in the first {}, but a higher place counts for more",
    "evidence_recall": "the share of the turns that hold a question's answer that are among the first {} found",
    "session_recall": "the share of the sessions that hold a question's answer that the first {} turns found come from",
    "f1": "the overlap of words between the LLM's answer and the right one, from 0 to 1",
}
_GRADE = "an LLM judge's grade, scaled so that the worst is 0 and the best is 1"
_SETTINGS = {
    "model": "{}",
    "ending": "{} ending",
    "l2_penalty": "λ = {:g}",
    "granularity": "by {}",
    "order": "{} order",
    "annotator": "annotated by {}",
}
_OF_REPEATS = {
    **dict.fromkeys(
        ("leaderboard", "all_measures", "paired_tests", "recall_by_k", "recency", "with_mentions", "slices"),
        "mean of {} repeats",
    ),
    "memory_findings": "mean of {} repeats",
    **dict.fromkeys(("miss_counts", "grades"), "{} repeats pooled"),
    "findings": "recall: mean of {} repeats; ranks: first repeat",
    "recall_by_cost": "recall: mean of {} repeats; cost: first repeat",
    "cost": "all {} repeats",
}
"""Any other analysis is shown for the first repeat."""


def of_repeats(analysis: str, repeats: int) -> str:
    return _OF_REPEATS.get(analysis, "first repeat of {}").format(repeats)


def stage_name(variant_id: str) -> str:
    """For a variant that has no metrics, from the parts of its id."""
    parts = [
        "as the LLM read it" if part == "read" else re.sub(r"^k(?=\d)", "K = ", part).replace("_", " ")
        for part in variant_id.split("/")[1:]
    ]
    return heading(", ".join(parts)) or "Whole data set"


def system_name(system: str) -> str:
    """A user's own name stays as it is."""
    family, _, rest = system.partition("_")
    if system not in _SYSTEMS and family in _FAMILIES and rest:
        return f"{_FAMILIES[family]} {_SYSTEMS.get(rest, rest)}"
    return _SYSTEMS.get(system, system)


def variant_names(board: Sequence[Row], with_k: bool = True) -> dict[str, str]:
    """Each variant's system, and the settings that differ among those that it is compared with."""
    varied = [name for name in _SETTINGS if len({row[name] for row in board} - {None, "none"}) > 1]
    names = {}
    for row in board:
        parts = [system_name(row["system"])]
        if (
            with_k
            and row["k"] is not None
            and not row["task"]
            and row["system"] not in ("zero_shot", "self_reflection")
        ):
            parts += [f"K = {row['k']}"] * (row["k"] > 0 or row["system"].startswith(("crag", "naive_rag")))
        parts += [_SETTINGS[name].format(row[name]) for name in varied if row[name] not in (None, "none")]
        names[row["variant_id"]] = ", ".join(filter(None, [*parts, row["swept"]]))
    times = Counter(names.values())
    return {
        key: f"{name} ({key.partition('/')[2]})" if with_k and times[name] > 1 else name
        for key, name in names.items()
    }


def heading(name: str) -> str:
    """Of a column or a measure."""
    return (name[:1].upper() + name[1:].replace("_", " ")).replace("Ndcg", "NDCG").replace(" f1", " F1")


def meaning(measure: str, is_judged: bool) -> str:
    metric, _, cutoff = measure.partition("@")
    text = _MEASURES.get(metric, _GRADE if is_judged else "").format(cutoff)
    return text and f"{heading(measure)} is {text}."


def with_spread(measure: Row) -> str:
    spread = measure["spread"]
    return f"{measure['value']:.3f}" + ("" if spread is None else f" ± {spread:.3f}")


def p_value(p: float, dialogues: int) -> str:
    """A thousand resamples, or few dialogues, set a floor, which is given as a bound."""
    return f"{'≤ ' * (p <= max(0.002, 0.5 ** (dialogues - 1)) and p < 1)}{p:.3f}"


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def counted(number: int, unit: str) -> str:
    return f"{number:,} {unit}{'s' * (number != 1)}"


def listed(names: Sequence[str]) -> str:
    """Semicolons part the names, which may hold commas."""
    *first, last = names if len(names) <= 6 else [*names[:5], f"{len(names) - 5} more"]
    return f"{'; '.join(first)} and {last}" if first else last


def against_baseline(rows: Sequence[Row], names: dict[str, str]) -> str:
    """Who differs from the baseline, and by how much. `rows` are as for `verdict`."""
    if not (baseline := rows[0]["baseline"]):
        return ""
    groups: dict[str, list[str]] = {}
    for row in rows:
        if row["variant_id"] != baseline:
            side = f"Significantly {'above' if row['gain'] > 0 else 'below'} it"
            group = groups.setdefault(side if row["differs"] else "No significant difference", [])
            group.append(f"{names[row['variant_id']]} ({row['gain']:+.3f})")
    told = "".join(f" {side}: {listed(group)}." for side, group in groups.items())
    return told and f" The baseline is {names[baseline]}.{told}"


def verdict(rows: Sequence[Row], names: dict[str, str]) -> str:
    """Who leads, by how much and how surely. `rows` are one board's standings on one measure, best first."""
    leaders = [names[row["variant_id"]] for row in rows if row["is_best"]]
    value = with_spread(rows[0])
    if len(rows) == 1:
        return f"{leaders[0]} scores {value}. Nothing else was scored here."
    opening = (
        f"{leaders[0]} leads with {value}"
        if len(leaders) == 1
        else f"{listed(leaders)} tie at {rows[0]['value']:.3f}"
    )
    if len(leaders) == len(rows):
        return f"{opening}."
    second = rows[len(leaders)]
    opening += f". That is {rows[0]['value'] - second['value']:.3f} ahead of {names[second['variant_id']]}."
    if second["lead_low"] is None:
        return f"{opening} There are too few dialogues to test the lead."
    p = p_value(second["p_value"], second["dialogues"])
    test = f"95% interval {second['lead_low']:+.3f} to {second['lead_high']:+.3f}, p {'' if '≤' in p else '= '}{p}"
    if second["is_behind"]:
        return f"{opening} The lead is significant ({test})."
    floor = f" On {counted(second['dialogues'], 'dialogue')} no p can be lower." * ("≤" in p)
    return f"{opening} The lead could be chance ({test}).{floor}"
