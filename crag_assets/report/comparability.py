"""Finds why two variants' scores may not be compared: their data, their labels or their judges differ."""

import json
from collections.abc import Iterator
from functools import cache

from crag_assets.report.query import Row, Warehouse
from crag_assets.store.sql import quote

_SAID = "list_transform(context, lambda said: (said.is_seeker, said.text))"
_CONVERSATION = "[hash(list((speaker, text) ORDER BY position))] FROM {memories} GROUP BY ALL"
_LABELS = {
    None: {
        "the dialogues before turns with the same id": f"turn_id, [hash({_SAID})] FROM {{queries}}",
        # Two catalogues may give one item different ids, or different titles.
        "the targets of turns": """turn_id, [
            hash(list_sort(list(coalesce(item_id, title)))), hash(list_sort(list((title, year))))
        ] FROM {targets} GROUP BY ALL""",
    },
    "answer": {
        "the wordings, answers or evidence of questions": (
            "question_id, [hash(text, category, answer, evidence)] FROM {questions}"
        ),
        "the memories of conversations": f"user_id, {_CONVERSATION}",
    },
    "summarise": {
        "the turns of sessions": f"session_id, {_CONVERSATION}",
        "the labelled events of sessions": (
            "session_id, [hash(list_sort(list((speaker, text))))] FROM {event_labels} GROUP BY ALL"
        ),
    },
    "recommend": {
        "the dialogues or targets of cases": f"case_id, [hash({_SAID}, list_sort(targets))] FROM {{memory_cases}}"
    },
}
"""For each memory task, and under None for CRAG's: what the scores rest on. Each query gives an id and its digests,
and two sides agree on an id if they have a digest in common."""
_IN_TURNS = """
    turn_id, [hash(list_sort(list(DISTINCT %s) FILTER (item_id IS NOT NULL)))]
    FROM {turns} LEFT JOIN {mentions} USING (turn_id) GROUP BY ALL
"""
_MENTIONS = {
    "the items named in turns": _IN_TURNS % "item_id",
    "the attitudes, or the lack of one, in turns": _IN_TURNS % "(item_id, coalesce(attitude, 0))",
}
"""These are checked if the extractors differ. The first counts as the analysis `extractor_agreement` does."""
_DIFFERING = """
    SELECT count(*) FILTER (differs), count(*), min(id) FILTER (differs) FROM (
        SELECT id, NOT list_has_any(a.digests, b.digests) AS differs
        FROM (SELECT {0}) a(id, digests) JOIN (SELECT {1}) b(id, digests) USING (id)
    )
"""


class Comparability:
    def __init__(self, opened: Warehouse) -> None:
        self._differing = cache(lambda sql: opened.connection.execute(sql).fetchall()[0])
        self._judged = {row["metric"] for row in opened.rows("SELECT DISTINCT metric FROM judgements")}

    def obstacles(self, a: Row, b: Row) -> Iterator[str]:
        """Gives a sentence for each difference. A row is one measure of one variant."""
        checks = [*_LABELS[a["task"]].items()]
        if a["extractor"] != b["extractor"]:  # The likelier cause, if the dialogues are the same.
            named = f"the extractors are {a['extractor']} and {b['extractor']}, and"
            checks[1:1] = [(f"{named} {what}", query) for what, query in _MENTIONS.items()]
        for what, query in checks:
            if all(sides := [_of_variant(query, row["upstream"]) for row in (a, b)]):
                count, total, example = self._differing(_DIFFERING.format(*sides))
                if count:
                    yield f"{what} differ ({count:,} of the {total:,} that both have, such as {example})"
        judges = [json.loads(row["labels"]).get("judge") for row in (a, b)]
        if a["metric"] in self._judged and judges[0] != judges[1]:
            yield f"{a['metric']} was graded by different judges, {judges[0]} and {judges[1]}"


def _of_variant(query: str, upstream: dict[str, str]) -> str | None:
    """The query over the rows that a variant derives from; None if it derives from no such table."""
    try:
        return query.format_map(
            {table: f"(FROM {table} WHERE variant_id = {quote(name)})" for table, name in upstream.items()}
        )
    except KeyError:
        return None
