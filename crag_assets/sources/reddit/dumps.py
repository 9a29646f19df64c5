"""Stream the wanted lines of a Pushshift or Arctic Shift dump as rows."""

from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pyarrow as pa

from crag_assets.cores import prefetch, usable_cores
from crag_assets.sources.reddit.blocks import WINDOW_BYTES
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.parser import DumpParser
from crag_assets.sources.reddit.rows import to_columns, to_rows
from crag_assets.sources.reddit.search import blocks_to_parse
from crag_assets.store.output import NOTICE, Output

_BATCH_BYTES = 24 << 20
"""Each batch makes the caller's thread wait a few times for the interpreter, so batches are large."""
_BYTES_BETWEEN_STOPS = 512 << 20
_BLOCKS_AHEAD = 3
_MOST_AT_ONCE = 4
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


def dumps_at_once() -> int:
    """One zstd stream can use only one core, so dumps are read side by side, as far as their windows fit."""
    memory = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINER_MEMORY.read_bytes()))
    return max(1, min(usable_cores(), memory // (2 * WINDOW_BYTES), _MOST_AT_ONCE))


def read_dump(path: Path, config: DumpConfig) -> Output:
    """One thread decompresses and searches, a second parses, and the caller's makes the rows."""
    notes: dict[str, int | str] = {}
    return Output(_rows(path, config, notes), notes, partition_by="month")


def _rows(path: Path, config: DumpConfig, notes: dict[str, int | str]) -> Generator[pa.Table, None, None]:
    parser = DumpParser(path, config)
    with closing(prefetch(_batches(path, config, parser), 2)) as batches:
        yield from (to_rows(batch, config.bots) for batch in batches)
    parser.check()
    notes |= parser.counts
    if parser.skipped:
        notes[NOTICE] = f"{path.name}: lines left out as unreadable or too long: {parser.skipped:,}."


def _batches(
    path: Path, config: DumpConfig, parser: DumpParser
) -> Generator[list[pa.RecordBatch], None, None]:
    """Where few lines are wanted, empty batches come between the full ones, so that the caller can stop."""
    spare: deque[bytearray] = deque(maxlen=_BLOCKS_AHEAD)
    batch: list[pa.RecordBatch] = []
    batch_bytes = stopped_at = 0
    with closing(prefetch(blocks_to_parse(path, config, spare), _BLOCKS_AHEAD)) as blocks:
        for block in blocks:
            batch.append(to_columns(parser.parse(block)))
            batch_bytes += batch[-1].get_total_buffer_size()
            spare.append(block.lines)
            if batch_bytes >= _BATCH_BYTES:
                yield batch
                batch, batch_bytes, stopped_at = [], 0, block.offset
            elif block.offset - stopped_at >= _BYTES_BETWEEN_STOPS:
                yield []
                stopped_at = block.offset
    yield batch
