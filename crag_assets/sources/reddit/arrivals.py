"""Tell a folder of dumps that is at rest from one that is still being copied to.

`cp -p` and rsync give a file its source's modification time, which may lie years back or in the future. The
inode's change time follows every write and rename, and no tool can set it.
"""

import time
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.sources.reddit.folder import all_dumps, is_downloading
from crag_assets.store.digest import changed_ns, value_digest


class StillArriving(CragError):
    """A scheduled run waits for the whole folder. To leave one file out would drop what its earlier version held."""


def require_rest(folder: Path, seconds: float) -> None:
    if path := arriving(folder, seconds):
        raise StillArriving(f"{path} is empty, is being downloaded, or changed in the last {seconds:g} s.")


def arriving(folder: Path, seconds: float) -> Path | None:
    """A dump that is empty or was touched in the last `seconds`, if there is one.

    Folders count too, because a file that was just removed may be about to be replaced.
    """
    since, dumps = time.time() - seconds, all_dumps(folder)
    for path in (*dumps, folder, *sorted({dump.parent for dump in dumps})):
        try:
            stat = path.stat()
        except FileNotFoundError:
            return path
        if changed_ns(stat) / 1e9 > since or (path.is_file() and (not stat.st_size or is_downloading(path))):
            return path
    return None


def fingerprint(folder: Path) -> str:
    """Changes when a dump comes, goes or is written to. No dump is read."""
    stats = {str(path): path.stat() for path in all_dumps(folder)}
    return value_digest({name: (stat.st_size, changed_ns(stat)) for name, stat in stats.items()})
