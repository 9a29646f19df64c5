"""Small Reddit dumps in Pushshift's format, and the stages that read them, without a store."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zstandard

from crag_assets.sources.reddit.comments import merge_comments
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.dumps import read_dump
from crag_assets.sources.reddit.folder import find_dumps


def seconds(when):
    """`2022-10-05` or `2022-10-05T23:59`, in UTC."""
    return int(datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp())


def post(id, title="Looking for films like Alien", when="2022-10-05", **fields):
    common = {"id": id, "subreddit": "MovieSuggestions", "created_utc": seconds(when), "score": 1}
    return {**common, "author": "asker", "title": title, "selftext": "", **fields}


def comment(id, thread, body="Try The Thing", parent=None, when="2022-10-06", **fields):
    """`parent` is a comment's bare id; without one it answers the post."""
    common = {"id": id, "subreddit": "MovieSuggestions", "created_utc": seconds(when), "score": 1}
    links = {"link_id": f"t3_{thread}", "parent_id": f"t1_{parent}" if parent else f"t3_{thread}"}
    return {**common, **links, "author": f"writer_{id}", "body": body, **fields}


def thread(id, when, title="Looking for films like Alien", replies=("Try The Thing",)):
    """A request and its direct answers, whose ids are `{id}r0`, `{id}r1` and so on."""
    answers = [comment(f"{id}r{n}", id, body, when=when) for n, body in enumerate(replies)]
    return [post(id, title, when), *answers]


def ndjson(records):
    """A record given as bytes is written as it is."""
    lines = (r if isinstance(r, bytes) else json.dumps(r, separators=(",", ":")).encode() for r in records)
    return b"".join(line + b"\n" for line in lines)


def write_dump(path, records):
    """Compressed if the name ends in `.zst`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = ndjson(records)
    path.write_bytes(zstandard.compress(data) if path.suffix == ".zst" else data)
    return path


def gather(output):
    """All the rows of a streamed `Output`."""
    return pa.concat_tables(output.rows)


def write_months(output, folder):
    """Write a stream as the store does, a file for each month."""
    folder.mkdir(parents=True)
    rows = gather(output)
    paths = {month: folder / f"{month}.parquet" for month in sorted(pc.unique(rows["month"]).to_pylist())}
    for month, path in paths.items():
        pq.write_table(rows.filter(pc.field("month") == month), path)
    return list(paths.values())


def comment_files(dumps, scratch, **settings):
    """Take a folder of dumps as far as the month files of `comments`."""
    config = DumpConfig(**settings)
    read = [
        write_months(read_dump(path, config), scratch / str(n)) for n, path in enumerate(find_dumps(dumps))
    ]
    return write_months(merge_comments(read), scratch / "comments")
