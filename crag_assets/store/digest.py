"""Content digests of values and files."""

import hashlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, cast

import xxhash

from crag_assets.store.atomic import write_text

_SETTLED_NS = 2_000_000_000
"""A file this young could change again within the same tick of a coarse file-system clock."""
_WORTH_NOTING = 1 << 20


def value_digest(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def file_digest(path: Path, memo: Path | None = None) -> str:
    """With a `memo` folder, a large file is read again only when its size, times or inode have changed."""
    stat = path.stat()
    if memo is None or stat.st_size < _WORTH_NOTING:
        return _read_digest(path)
    note = memo / note_name(path, stat)
    if note.exists():
        return note.read_text(encoding="utf-8")
    settled = time.time_ns() - changed_ns(stat) > _SETTLED_NS
    digest = _read_digest(path)
    if settled and changed_ns(path.stat()) == changed_ns(stat):
        write_text(note, digest)
    return digest


def changed_ns(stat: os.stat_result) -> int:
    """When a file was last written to or put in place. On Windows, `ctime` is only when it was created."""
    return max(stat.st_mtime_ns, stat.st_ctime_ns) if sys.platform == "win32" else stat.st_ctime_ns


def note_name(path: Path, stat: os.stat_result) -> str:
    return value_digest([stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, path.name])


def _read_digest(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, cast(Any, xxhash.xxh3_128)).hexdigest()
