"""Moves replies between homes as one Parquet file, so that a paid run can be repeated with no key."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from crag_assets.errors import CragError
from crag_assets.llm import servers
from crag_assets.llm.cache import FORMAT, PART, REPLIES, Cache
from crag_assets.llm.completion import stored_reply
from crag_assets.llm.prices import ASSUMED
from crag_assets.llm.servers import Sighting
from crag_assets.store.atomic import replacing
from crag_assets.store.sqlite import refuse_newer

_MARK = b"crag_replies_format"
_SCHEMA = pa.schema(
    [("request_key", pa.string()), ("record", pa.large_string())], metadata={_MARK: str(FORMAT)}
)
_SERVERS = b"crag_servers"
_PAGE = 10_000


def export_replies(home: Path, path: Path) -> int:
    """Write every reply and every embedding from an endpoint, except users' own, and return how many."""
    count = 0
    try:
        with (
            closing(Cache(home / REPLIES)) as cache,
            replacing(path) as draft,
            pq.ParquetWriter(draft, _SCHEMA, compression="zstd", write_page_checksum=True) as writer,
        ):
            for page in cache.pages(_PAGE):
                writer.write_table(pa.table(list(map(list, zip(*page, strict=True))), _SCHEMA))
                count += len(page)
            writer.add_key_value_metadata({_SERVERS: servers.dump_sightings(servers.read_sightings(home))})
    except OSError as error:
        raise CragError(f"Cannot write {path}: {error.strerror or error}.") from None
    return count


def import_replies(home: Path, path: Path, same_servers: bool = False) -> int:
    """Add the replies that this home lacks, and return how many. A faulty file adds none.

    `same_servers` declares that a model name which the file and the home know at different addresses is one model.
    """
    # The whole file is validated first, since one long transaction would block other runs.
    for _ in _pages(path):
        pass
    with closing(Cache(home / REPLIES)) as cache:
        if text := (pq.read_metadata(path).metadata or {}).get(_SERVERS):
            theirs = servers.parse_sightings(text, path)
            try:
                servers.change_sightings(home, lambda ours: _merged(ours, theirs, path, same_servers))
            except OSError as error:
                raise CragError(f"Cannot write to {home}: {error.strerror}.") from None
        return sum(map(cache.write, _pages(path)))


def _merged(ours: list[Sighting], theirs: list[Sighting], path: Path, same_servers: bool) -> list[Sighting]:
    """Merge two records of servers. Servers with the same number share cache keys, so they must be the same model."""

    def rivals(one: Sighting, sightings: list[Sighting]) -> list[Sighting]:
        return [each for each in sightings if (each.model, each.server) == (one.model, one.server)]

    def agree(one: Sighting, other: Sighting) -> bool:
        differ = one.weights and other.weights and one.weights != other.weights
        return one.proves(other.weights) or (one.address == other.address and not differ)

    for one in () if same_servers else theirs:
        known = rivals(one, ours)
        if known and not any(agree(mine, other) for mine in known for other in rivals(one, theirs)):
            raise CragError(
                f"{path} holds replies of '{one.model}' from {one.address}, and this home has its own from "
                f"{known[-1].address}. If they are the same model, add --same-servers. If they differ, import "
                "the file into another home."
            )
    return [*(one for one in theirs if all(one[:3] != each[:3] for each in ours)), *ours]


def _pages(path: Path) -> Iterator[list[tuple[str, bytes]]]:
    not_ours = f"{path} is not a whole file from `crag replies export`"
    if not path.is_file():
        raise CragError(f"There is no file {path}.")
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            version = int((file.schema_arrow.metadata or {}).get(_MARK, 0))
            refuse_newer(path, version, FORMAT)
            if not version or file.schema_arrow.names != _SCHEMA.names:
                raise CragError(f"{not_ours}.")
            for number, batch in enumerate(file.iter_batches(_PAGE)):
                rows = list(zip(*batch.to_pydict().values(), strict=True))
                for row, (key, record) in enumerate(rows, number * _PAGE + 1):
                    if not _is_valid(key, record):
                        raise CragError(f"{not_ours}: row {row} holds no reply.")
                yield [(key, record.encode()) for key, record in rows]
    except (OSError, ValueError, pa.ArrowException) as error:
        raise CragError(f"{not_ours}: {error}") from None


def _is_valid(key: str, record: str) -> bool:
    try:
        if not re.fullmatch(r"[0-9a-f]{32}", key.removesuffix(PART)):
            return False
        if vector := json.loads(record).get("vector"):
            return len(base64.b64decode(vector, validate=True)) % 4 == 0
        reply = stored_reply(key, record.encode(), ASSUMED, cached=True)
        return isinstance(reply.text, str) and isinstance(reply.latency_ms, int | float)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return False
