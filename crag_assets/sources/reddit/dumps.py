"""Stream the wanted lines of a Pushshift or Arctic Shift dump as rows."""

import os
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pyarrow as pa

from crag_assets.cores import prefetch
from crag_assets.sources.reddit.blocks import WINDOW_BYTES, read_blocks
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.records import DumpRecord
from crag_assets.sources.reddit.rows import to_columns, to_rows
from crag_assets.sources.reddit.scanner import Scanner
from crag_assets.store.output import NOTICE, Output

_CONVERT_BYTES = 1 << 20
"""Records are read once for each column, so a few are converted at a time, while in the CPU's cache."""
_BATCH_BYTES = 24 << 20
"""Each batch costs the later threads a few waits for the interpreter, so batches are large."""
_BLOCKS_BETWEEN_STOPS = 256
_MOST_AT_ONCE = 4
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


def dumps_at_once() -> int:
    """One zstd stream can use only one core, so dumps are read side by side, as far as their windows fit."""
    memory = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINER_MEMORY.read_bytes()))
    return max(1, min(os.cpu_count() or 1, memory // (2 * WINDOW_BYTES), _MOST_AT_ONCE))


def read_dump(path: Path, config: DumpConfig) -> Output:
    """Decompressing, parsing, making rows and the caller's writing each get a thread."""
    notes: dict[str, int | str] = {}
    return Output(prefetch(_rows(path, config, notes), 2), notes, partition_by="month")


def _rows(path: Path, config: DumpConfig, notes: dict[str, int | str]) -> Generator[pa.Table, None, None]:
    with closing(prefetch(_batches(path, config, notes), 2)) as batches:
        yield from (to_rows(batch, config.bots) for batch in batches)


def _batches(
    path: Path, config: DumpConfig, notes: dict[str, int | str]
) -> Generator[list[pa.RecordBatch], None, None]:
    """Where few lines are wanted, empty batches come between the full ones, so that the caller can stop."""
    scanner = Scanner(path, config)
    records: list[DumpRecord] = []
    batch: list[pa.RecordBatch] = []
    spare: list[bytearray] = []
    line_bytes = batch_bytes = 0
    with closing(prefetch(read_blocks(path, config.max_line_bytes, spare), 3)) as blocks:
        for count, block in enumerate(blocks, 1):
            found, size = scanner.scan(block)
            spare.append(block.lines)
            records += found
            line_bytes += size
            if line_bytes >= _CONVERT_BYTES:
                batch.append(to_columns(records))
                batch_bytes += batch[-1].get_total_buffer_size()
                records, line_bytes = [], 0
            if batch_bytes >= _BATCH_BYTES:
                yield batch
                batch, batch_bytes = [], 0
            elif count % _BLOCKS_BETWEEN_STOPS == 0:
                yield []
    scanner.check()
    notes |= scanner.counts
    if scanner.skipped:
        notes[NOTICE] = f"{path.name}: lines left out as unreadable or too long: {scanner.skipped:,}."
    yield [*batch, to_columns(records)]
