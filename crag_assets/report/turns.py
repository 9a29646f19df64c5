"""The data behind the page's view of single turns.

The page unpacks the index when it opens, and a batch of steps when one of its turns is shown.
"""

import base64
import gzip
import json
from typing import Any

from crag_assets.report.query import analyses
from crag_assets.report.results import Results, grouped

_MOST_TRACED = 12
"""Further variants have their outcomes in the page, but not their lists."""
_MOST_RANKS = 20
"""Further down a final list, only the hits are kept."""
_LATEST = 100
"""Of a longer dialogue the page holds only so many utterances and items, or it would grow with the square."""
_TURNS_A_BATCH = 100
_NESTED = """
    WITH traced AS ({trace}),
    steps AS (
        SELECT turn_id, variant_id, step, list_sort(list((coalesce(rank, 0), text, note, is_target))) AS entries
        FROM traced
        WHERE step <> 'final' OR rank <= {ranks} OR is_target
        GROUP BY ALL
    )
    SELECT
        turn_id, variant_id, to_json(map(list(step), list([json_array(e[1], e[2], e[3], e[4]::INT) FOR e IN entries])))
    FROM steps
    GROUP BY turn_id, variant_id
    ORDER BY count(*) OVER (PARTITION BY turn_id) DESC, md5(turn_id)
"""
_NAMED = f"""
    SELECT turn_id, list(DISTINCT dated(title, year)) AS titles
    FROM (SELECT turn_id, unnest(named[-{_LATEST}:]) AS item_id FROM queries) JOIN items USING (item_id)
    GROUP BY ALL
"""


def pack(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def single_turns(results: Results, count: int | None) -> tuple[dict[str, Any], list[str]]:
    """The index, and the packed batches. Each turn of a batch has its steps by variant, as `trace` gives them."""
    variants = _variants(results) if count != 0 and (results.is_memory or results["lineages"]) else []
    if not variants:
        return {"variants": [], "turns": []}, []
    places = {name: place for place, name in enumerate(variants)}
    traced = []
    for own in grouped(map(results.scored.__getitem__, variants), "task").values():
        # The variant with the most turns brings them all into the page.
        traced += [row["variant_id"] for row in (*own[:_MOST_TRACED], max(own, key=lambda row: row["n"]))]
    trace = analyses()["trace_memory" if results.is_memory else "trace"].read_text(encoding="utf-8")
    nested = _NESTED.format(trace=trace.rstrip().removesuffix(";"), ranks=_MOST_RANKS)
    chosen = {"turns": count or 2**31 - 1, "variants": ",".join(traced)}
    chosen |= {} if results.is_memory else {"latest": _LATEST}
    _, rows = results.opened.stream(nested, chosen)
    turns: dict[str, dict[str, Any]] = {}
    steps: dict[str, list[str]] = {}
    for turn_id, variant_id, own in rows:
        turn = turns.setdefault(turn_id, {"id": turn_id, "dialogue": [], "target": [], "outcomes": {}})
        steps.setdefault(turn_id, [])
        if variant_id is None:
            turn |= json.loads(own)
        else:
            steps[turn_id].append(f'"{places[variant_id]}":{own}')
    if not results.is_memory:
        for row in results.opened.rows(_NAMED):
            turns.get(row["turn_id"], {})["named"] = row["titles"]
        for row in results.opened.rows("misses", variants=",".join(variants)):
            if row["turn_id"] in turns:
                own = turns[row["turn_id"]]["outcomes"].setdefault(places[row["variant_id"]], [])
                own.append([row["title"], row["outcome"], row["stage"], row["rank"]])
    texts = [f"{{{','.join(own)}}}" for own in steps.values()]
    batches = [
        pack(f"[{','.join(texts[at : at + _TURNS_A_BATCH])}]") for at in range(0, len(texts), _TURNS_A_BATCH)
    ]
    index = {"variants": [*map(results.label, variants)], "turns": [*turns.values()], "batch": _TURNS_A_BATCH}
    return index, batches


def _variants(results: Results) -> list[str]:
    """Those of the first protocol, longest chain first. One that was scored on several sets of turns comes once."""
    rows = [results.scored[name] for name in results.shortlist]
    rows = [row for row in rows if row["protocol"] == rows[0]["protocol"]]
    rows.sort(key=lambda row: (not row["is_main"], -len(row["upstream"]), -row["n"]))
    widest: dict[tuple[str, str], str] = {}
    for row in sorted(rows, key=lambda row: -row["n"]):
        widest.setdefault((row["task"], results.label(row["variant_id"])), row["variant_id"])
    return [row["variant_id"] for row in rows if row["variant_id"] in widest.values()]
