"""Finding and clearing the copies of Reddit text that a newer dump marks as deleted.

Outputs that nothing uses go as any garbage does. This is for the copies in what `crag gc` keeps: the older dumps'
outputs, the labels behind `earlier_mentions`, reports and paid replies.
"""

import glob
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from crag_assets.crag.replies import parse_pairs
from crag_assets.llm.cache import PART, REPLIES, Cache
from crag_assets.llm.completion import stored_reply
from crag_assets.sources.reddit.threads import TURN_ID
from crag_assets.store.atomic import replacing, write_if_changed
from crag_assets.store.home import Home
from crag_assets.store.manifests import all_manifests, read_manifest
from crag_assets.store.published import Published, all_published, published_path
from crag_assets.store.scratch import scratch_database

_QUOTING = REPLIES.with_name("quoting_deleted.txt")
"""Within a home: the keys of replies to erase on request. The outputs that tell which they are may be gone."""
_PACKED_LINE = re.compile(r"^\W*\d+\s*\|", re.MULTILINE)
_PAGE = 10_000


class DeletedText:
    """A post or comment counts as deleted if an experiment's published `comments` table holds no text for it."""

    def __init__(self, home: Home, dropped: Set[str], database: DuckDBPyConnection, cache: Cache) -> None:
        self._home, self._database, self._cache = home, database, cache
        published = all_published(home)
        self._kept = [each for each in published if each.name not in dropped]
        database.execute("CREATE TABLE deleted (experiment TEXT, turn_id TEXT, retrieved_at TIMESTAMPTZ)")
        for each in published:
            self._rows(
                f"INSERT INTO deleted SELECT $name, {TURN_ID}, retrieved_at FROM rows WHERE text IS NULL",
                self._present("comments", [each]),
                name=each.name,
            )
        self.is_any: bool = database.execute("FROM deleted LIMIT 1").fetchone() is not None

    def among(self, turn_ids: Iterable[str]) -> set[str]:
        query = "SELECT turn_id FROM deleted WHERE turn_id IN (SELECT unnest(?::TEXT[]))"
        return {turn_id for (turn_id,) in self._database.execute(query, [list(turn_ids)]).fetchall()}

    def outdated_experiments(self) -> list[str]:
        """The experiments whose results still show such text, since they have not run on the newer dump."""
        query = (
            f"SELECT 1 FROM rows r JOIN deleted d ON d.turn_id = {TURN_ID} "
            "WHERE text IS NOT NULL AND (r.retrieved_at > d.retrieved_at) IS NOT true LIMIT 1"
        )
        return [each.name for each in self._kept if self._rows(query, self._present("comments", [each]))]

    @cached_property
    def copies(self) -> dict[Path, list[str]]:
        """The files that are kept and hold such text, each with the turns that it is about."""
        in_use = {*self._present("mentions"), *self._present("llm_calls")}
        found: dict[Path, list[str]] = {}
        for each in self._kept:
            earlier = each.earlier_mentions.output.files if each.earlier_mentions else {}
            titles = [path for path in self._paths(earlier.get("mentions", ())) if path not in in_use]
            for paths, turn_id, text in (
                (self._present("dumps", [each]), TURN_ID, "text"),
                (titles, "turn_id", "raw_title"),
            ):
                query = (
                    f"SELECT filename, list({turn_id}) FROM rows WHERE {text} != '' AND {turn_id} IN "
                    "(SELECT turn_id FROM deleted WHERE experiment = $name) GROUP BY filename"
                )
                for name, turn_ids in self._rows(query, paths, name=each.name):
                    found.setdefault(Path(name), []).extend(turn_ids)
            # A reply about several turns is filed under the first alone, so all go. No table shows these replies.
            calls = [path for path in self._paths(earlier.get("llm_calls", ())) if path not in in_use]
            query = "SELECT DISTINCT filename FROM rows WHERE reply != ''"
            found |= {Path(name): [] for (name,) in self._rows(query, calls if self.has_copies else [])}
        return found

    def reports(self) -> list[Path]:
        """The pages in the home that are older than their experiment's results, and so may quote such text."""
        pages = self._home.root.glob("reports/*.html") if self.has_copies else ()
        return [
            page
            for page in pages
            if not (results := published_path(self._home, page.stem)).exists()
            or page.stat().st_mtime_ns < results.stat().st_mtime_ns
        ]

    @cached_property
    def replies(self) -> set[str]:
        """The keys of the cached replies that were about such text, and that no result rests on."""
        note = self._home.root / _QUOTING
        keys = set(note.read_text(encoding="utf-8").split()) if note.exists() else set()
        if self.is_any:
            keys |= self._asked_about() | self._packed()
        used = self._rows("SELECT request_key FROM rows", self._present("llm_calls") if keys else [])
        return set(self._cache.get(keys - {key for (key,) in used}))

    def clear(self, erase_replies: bool) -> None:
        """Call it before the unused outputs are removed, since those say which replies are meant."""
        note, copies = self._home.root / _QUOTING, self.copies
        if self.replies:
            write_if_changed(note, "".join(f"{key}\n" for key in sorted(self.replies)))
        if erase_replies and note.exists():
            self._cache.erase(self.replies)
            note.unlink()
        for page in self.reports():
            page.unlink()
        for path in sorted(copies, key=lambda each: bool(copies[each])):
            _blank(path, copies[path])

    @cached_property
    def has_copies(self) -> bool:
        query = f"SELECT 1 FROM rows WHERE text != '' AND {TURN_ID} IN (SELECT turn_id FROM deleted) LIMIT 1"
        paths = [*self._stored("dumps"), *self._stored("comments")] if self.is_any else []
        return bool(self._rows(query, paths) or self._titles)

    @cached_property
    def _titles(self) -> set[str]:
        """The titles that were read in deleted turns, and in no other."""
        query = (
            "SELECT raw_title FROM rows WHERE raw_title IS NOT NULL GROUP BY raw_title "
            "HAVING bool_and(turn_id IN (SELECT turn_id FROM deleted))"
        )
        return {title for (title,) in self._rows(query, self._stored("mentions") if self.is_any else [])}

    def _asked_about(self) -> set[str]:
        """Requests about a deleted turn, and those whose dialogue showed one."""
        shown = self._rows(
            "SELECT DISTINCT turn_id FROM (SELECT turn_id, unnest(context).turn_id AS said FROM rows) "
            "WHERE said IN (SELECT turn_id FROM deleted)",
            self._stored("queries"),
        )
        asked = self._rows(
            "SELECT request_key FROM rows WHERE subject_id IN (SELECT turn_id FROM deleted) "
            "OR (stage != 'mentions' AND subject_id IN (SELECT unnest($shown::TEXT[])))",
            self._stored("llm_calls"),
            shown=[turn_id for (turn_id,) in shown],
        )
        return {key for (key,) in asked}

    def _packed(self) -> set[str]:
        """Replies that cover several turns, and their parts. No table lists their turns, so titles identify them."""
        keys = set()
        for page in self._cache.pages(_PAGE) if self._titles else ():
            for key, value in (entry for entry in page if b"###" in entry[1]):
                text, packed = _PACKED_LINE.subn("", stored_reply(key, value, None, True).text)
                titles = (title for title, _ in parse_pairs(text))
                if (packed or key.endswith(PART)) and not self._titles.isdisjoint(titles):
                    keys.add(key)
        return keys

    def _present(self, table: str, experiments: Iterable[Published] | None = None) -> list[Path]:
        stages = (stage for each in experiments or self._kept for stage in each.stages.values())
        return self._paths(name for stage in stages for name in stage.output.files.get(table, ()))

    def _stored(self, table: str) -> list[Path]:
        """The table's files in all finished outputs, used or not. Drafts are left out, since they may be cut short."""
        earlier = (each.earlier_mentions.output for each in self._kept if each.earlier_mentions)
        outputs = (*all_manifests(self._home).values(), *earlier)
        return self._paths(name for output in outputs for name in output.files.get(table, ()))

    def _paths(self, names: Iterable[str]) -> list[Path]:
        return [path for name in dict.fromkeys(names) if (path := self._home.outputs / name).exists()]

    def _rows(self, query: str, paths: list[Path], **values: Any) -> list[tuple[Any, ...]]:
        """Run a query in which `rows` stands for these files."""
        if not paths:
            return []
        source = "FROM read_parquet($files, filename = true, union_by_name = true, hive_partitioning = false)"
        files = [glob.escape(str(path)) for path in paths]
        return self._database.execute(
            f"WITH rows AS ({source}) {query}", {"files": files, **values}
        ).fetchall()


@contextmanager
def deleted_text(home: Home, dropped: Set[str]) -> Iterator[DeletedText]:
    with scratch_database([]) as database, closing(Cache(home.root / REPLIES)) as cache:
        yield DeletedText(home, dropped, database, cache)


def _blank(path: Path, turn_ids: list[str]) -> None:
    """Rewrite a file of `dumps`, `mentions` or `llm_calls` without those turns' words."""
    table, folder = path.parent.name, path.parents[1]
    if table != "dumps":  # a later run must not take these labels for whole ones
        manifest = folder.with_name(f"{folder.name.rpartition('-')[0]}.json")
        if manifest.exists() and read_manifest(manifest).folder.endswith(folder.name):
            manifest.unlink()
    wanted = pa.array(turn_ids, pa.string())

    def blanked(rows: pa.RecordBatch) -> pa.RecordBatch:
        if table == "dumps":
            # Empty and not null, which would mark this copy as the deletion and change which copy wins.
            prefixes = pc.if_else(pc.equal(rows["kind"], "post"), "t3_", "t1_")
            is_meant = pc.is_in(pc.binary_join_element_wise(prefixes, rows["id"], ""), wanted)
            name, column = "text", pc.if_else(pc.and_(is_meant, rows["text"].is_valid()), "", rows["text"])
        elif table == "mentions":
            name, column = "raw_title", pc.if_else(pc.is_in(rows["turn_id"], wanted), None, rows["raw_title"])
        else:
            name, column = "reply", pa.nulls(len(rows), pa.string())
        return rows.set_column(rows.schema.get_field_index(name), rows.schema.field(name), column)

    with (
        replacing(path) as draft,
        pq.ParquetFile(path) as file,
        pq.ParquetWriter(draft, file.schema_arrow, compression="zstd") as writer,
    ):
        for rows in file.iter_batches():
            writer.write_batch(blanked(rows))
