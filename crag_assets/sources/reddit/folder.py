"""Find the Pushshift and Arctic Shift dumps in a folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.sources.files import opened

_DUMP_NAME = re.compile(
    r"""(?ix)
    .* (?<!\.csv) (?<!\.tsv) (?<!\.tar) \.zst (?:_blocks)?
    | (?: .*\.(?:ndjson|jsonl) | (?: R[CS]_[^.]* | .*(?:comments|submissions|posts)[^.a-z]* ) (?:\.json)? )
      (?:\.bz2|\.xz|\.gz)?
    """
)
_UNREADABLE_NAME = re.compile(
    r"""(?ix)
    (?: R[CS]_\d.* | .*[_-](?:comments|submissions|posts)[^a-z]* (?:\.\w+)? | .*\.(?:ndjson|jsonl) )
    \.(?:7z|zip|rar|tar|tgz|tar\.\w+|lz4|br|zstd)
    | R[CS]_\d[^.]* \.(?:csv|tsv|parquet) (?:\.zst|\.gz)?
    """
)
"""Dumps in a form that we do not open. Passing over one would lose a month without a word."""
_DOWNLOAD_MARKERS = (".aria2", ".part")
"""Beside a file of the final name, these say that it is still being downloaded."""


def find_dumps(folder: Path) -> list[Path]:
    """The dumps that can be read. Finding none is an error."""
    found = [path for path in all_dumps(folder) if not is_downloading(path)]
    if not found:
        raise CragError(
            f"{folder} holds no Reddit dumps. Put .zst, .zst_blocks, .ndjson or .jsonl files of posts and "
            "comments there, such as RS_2020-09.zst and RC_2020-09.zst."
        )
    return found


def all_dumps(folder: Path) -> list[Path]:
    """Every dump in the folder and below it, in order of file name."""
    if not folder.is_dir():
        raise CragError(f"{folder} is not a folder. Name the folder that holds the dumps, with --dumps.")
    return sorted(_dumps_under(folder, set()), key=lambda path: (path.name, path))


def is_downloading(path: Path) -> bool:
    return any(path.with_name(path.name + marker).exists() for marker in _DOWNLOAD_MARKERS)


def _dumps_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Links are followed, since large dumps often lie on another disk."""
    visited.add(folder.resolve())
    try:
        names = {path.name for path in folder.iterdir()}
    except OSError as error:
        raise CragError(f"Cannot list {folder}: {error.strerror}.") from None
    for name in sorted(names):
        path = folder / name
        if name.startswith("."):
            continue
        if path.is_dir():
            if path.resolve() not in visited:
                yield from _dumps_under(path, visited)
        elif _DUMP_NAME.fullmatch(name) or _holds_records(path):
            yield path
        elif _UNREADABLE_NAME.fullmatch(name) and not _is_unpacked(name, names):
            raise CragError(
                f"{path} is in a form that is not read. Unpack it to JSON lines, or take it out of the folder."
            )


def _holds_records(path: Path) -> bool:
    """A `.json` file of any other name may be a dump or somebody's notes, and only its contents tell."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with opened(path) as stream:
        return b'"created_utc"' in stream.read(1 << 16)


def _is_unpacked(archive: str, names: set[str]) -> bool:
    stem = archive.partition(".")[0]
    return stem in names or any(_DUMP_NAME.fullmatch(name) and name.startswith(f"{stem}.") for name in names)
