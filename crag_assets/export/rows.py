"""A finished experiment's data set as streams of rows, without users' ids or the words that they took back."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from crag_assets.errors import CragError
from crag_assets.sources.reddit.folder import all_dumps, is_downloading
from crag_assets.sources.reddit.threads import TURN_ID
from crag_assets.store.digest import file_digest, value_digest
from crag_assets.store.home import Home
from crag_assets.store.published import Published, PublishedStage, all_published
from crag_assets.store.schema import Table
from crag_assets.store.sql import read_parquet
from crag_assets.store.tables.outside import RELEASE_TURNS
from crag_assets.store.tables.sources import (
    COMMENTS,
    DUMPS,
    INTERACTIONS,
    ITEMS,
    LIKED_LABELS,
    MENTIONS,
    TURNS,
)

Turn = dict[str, Any]
"""A row of `turns` with its `mentions`, each of which also has its item's `imdb_id`."""

WITHDRAWN = "[withdrawn]"
_BATCH_ROWS = 8192
# Any experiment in the home may have read a newer dump. An edit that only adds words takes nothing back.
_WITHDRAWN_TURNS = f"""
CREATE TABLE withdrawn AS
SELECT DISTINCT {TURN_ID} AS turn_id
FROM comments kept JOIN dumps newer USING (kind, id)
WHERE if(
    newer.text IS NULL,
    (newer.retrieved_at < kept.retrieved_at) IS NOT true,
    newer.retrieved_at > coalesce(kept.retrieved_at, '-infinity') AND NOT contains(newer.text, kept.text)
)
"""
# The numbers sort as the ids did, so that a model that is trained on them comes out the same.
_USERS = """
CREATE TABLE users AS
SELECT user_id, printf('user%09d', row_number() OVER (ORDER BY user_id)) AS pseudonym
FROM (
    SELECT user_id FROM turns UNION SELECT user_id[9:] FROM interactions WHERE dialogue_id IS NULL
) WHERE user_id IS NOT NULL
"""
_LABELLED = f"""
SELECT
    t.* EXCLUDE (part, place) REPLACE (pseudonym AS user_id, if(w.turn_id IS NULL, text, '{WITHDRAWN}') AS text),
    w.turn_id IS NOT NULL AS is_withdrawn,
    CASE WHEN m.turn_id IS NOT NULL THEN {{
        title: i.title, year: i.year, imdb_id: i.imdb_id, item_id: m.item_id, attitude: attitude,
        raw_title: if(w.turn_id IS NULL, raw_title, NULL), extractor: extractor, method: method, status: status,
        char_item_id: char_item_id, word_item_id: word_item_id,
        labelled_by: CASE extractor WHEN 'none' THEN 'text_matching' WHEN 'dataset' THEN 'source' ELSE 'model' END
    }} END AS mention
FROM turns t
LEFT JOIN users USING (user_id)
LEFT JOIN withdrawn w ON w.turn_id = t.turn_id
LEFT JOIN mentions m ON m.turn_id = t.turn_id
LEFT JOIN items i ON i.item_id = m.item_id
ORDER BY t.part, t.place, m.position
"""
SIDE_TABLES = {
    ITEMS: "SELECT * EXCLUDE (part, place) FROM items",
    LIKED_LABELS: "SELECT * EXCLUDE (part, place) FROM liked_labels",
    RELEASE_TURNS: "SELECT turn_id FROM release_turns",
    INTERACTIONS: """
        SELECT 'outside/' || pseudonym AS user_id, item_id, created_at
        FROM (FROM interactions WHERE dialogue_id IS NULL) likes JOIN users ON users.user_id = likes.user_id[9:]
        ORDER BY part, place""",
}


class DataSet:
    def __init__(self, home: Home, published: Published, database: DuckDBPyConnection) -> None:
        self.published, self._database = published, database
        self.stages = _data_stages(published)
        _require_current_dumps(home, published)
        for table in (TURNS, MENTIONS, COMMENTS, *SIDE_TABLES):
            stage = self.stages.get(table.name)
            self._view(table, stage.output.paths(home) if stage else [])
        copies = (stage.output for each in all_published(home) for stage in each.stages.values())
        dumps = {
            path for each in copies if COMMENTS.name in self.stages for path in each.paths(home, DUMPS.name)
        }
        self._view(DUMPS, sorted(filter(Path.exists, dumps)))
        database.execute("SET TimeZone = 'UTC'").execute(_WITHDRAWN_TURNS).execute(_USERS)

    @property
    def extractor(self) -> str:
        """The extractor's name in the results, or in the mentions if nothing was scored."""
        named = (each.labels.get("extractor") for each in self.published.stages.values())
        query = "SELECT coalesce(max(nullif(extractor, 'none')), 'none') FROM mentions"
        return str(next(filter(None, named), None) or self._database.sql(query).fetchall()[0][0])

    def side_table(self, table: Table) -> Iterator[pa.Table]:
        return map(table.conform, self._database.sql(SIDE_TABLES[table]).to_arrow_reader(_BATCH_ROWS))

    def trees(self) -> Iterator[list[Turn]]:
        """Give each first turn with all the turns that follow from it, parents first."""
        batches = self._database.sql(_LABELLED).to_arrow_reader(_BATCH_ROWS)
        rows = (row for batch in batches for row in batch.to_pylist())
        tree: list[Turn] = []
        for number, (_, group) in enumerate(groupby(rows, key=lambda row: row["turn_id"])):
            joined = list(group)
            if tree and joined[0]["parent_id"] is None:
                yield tree
                tree = []
            mentions = [row["mention"] for row in joined if row["mention"]]
            tree.append({**joined[0], "mentions": mentions, "row": number})
        yield tree

    def _view(self, table: Table, paths: list[Path]) -> None:
        """Create a view of the table, with the further columns `part` and `place` that order its rows."""
        if paths:
            order, source = "file_index, file_row_number", read_parquet(paths)
        else:
            order, source = "0, 0", f"no_{table.name}"
            self._database.register(source, table.schema.empty_table())
        self._database.execute(f"CREATE VIEW {table.name}(part, place) AS SELECT {order}, * FROM {source}")


def _data_stages(published: Published) -> dict[str, PublishedStage]:
    """Find for each table the stage that the experiment's catalogue and targets were made from."""
    name, stages = published.name, published.stages.values()
    uses = [each.upstream for each in stages if each.output.table in ("catalog", "targets")]
    if not any(TURNS.name in upstream for upstream in uses):
        raise CragError(
            f"{name} has no dialogues to export. Name a recommendation experiment with --experiment."
        )
    found = {}
    for table in (TURNS, MENTIONS, COMMENTS, *SIDE_TABLES):
        names = sorted({upstream[table.name] for upstream in uses if table.name in upstream})
        if len(names) > 1 and table in (TURNS, MENTIONS, ITEMS):
            raise CragError(
                f"{name} sweeps a setting of its data, and so has several sets of {table.name}: "
                f"{', '.join(names)}. Run it with one value, and export that."
            )
        if names:
            found[table.name] = published.stages[f"{table.name}/{names[0]}"]
    return found


def _require_current_dumps(home: Home, published: Published) -> None:
    folder = published.experiment.get("data", {}).get("dumps")
    read = {each.recipe["path"] for each in published.stages.values() if each.output.table == DUMPS.name}
    for path in all_dumps(Path(folder)) if folder and Path(folder).is_dir() else ():
        if not is_downloading(path) and value_digest(file_digest(path, home.digests)) not in read:
            raise CragError(
                f"{path} has come or changed since {published.name} was run, and may mark text as deleted. "
                "Run the experiment again, then export it."
            )
