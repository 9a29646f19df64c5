"""The records of batches that were submitted and are not yet collected, from which a stopped run resumes."""

import json
from collections.abc import Set
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.llm.cache import FORMAT, REPLIES, cache_key
from crag_assets.llm.endpoint import Endpoint
from crag_assets.store.atomic import write_text
from crag_assets.store.sqlite import refuse_newer

_FOLDER = REPLIES.with_name("batches")


@dataclass
class PendingBatch:
    """A submitted batch. Its record is written before the batch starts, so that none is paid for twice."""

    file_id: str
    uploaded_at: float
    settings: dict[str, dict[str, Any]]
    """This maps each request's cache key to the parameters that it was sent with."""
    batch_id: str | None = None
    format: int = FORMAT

    @property
    def name(self) -> str:
        return self.batch_id or f"the batch of {self.file_id}"


class PendingBatches:
    """The pending batches of one model at one provider."""

    def __init__(self, home: Path, endpoint: Endpoint) -> None:
        self.folder = home / _FOLDER / cache_key(endpoint.provider, endpoint.config.name)
        self._read: dict[Path, PendingBatch] = {}

    def holding(self, keys: Set[str]) -> list[PendingBatch]:
        """Return the batches that include any of these cache keys."""
        paths = sorted(self.folder.glob("*.json"))
        self._read = {path: note for path in paths if (note := self._read.get(path) or _read(path))}
        return [note for note in self._read.values() if not keys.isdisjoint(note.settings)]

    def path(self, note: PendingBatch) -> Path:
        return self.folder / f"{cache_key(note.file_id)}.json"

    def save(self, note: PendingBatch) -> None:
        write_text(self.path(note), json.dumps(asdict(note)))


def forget_batches(home: Path, key_prefix: str) -> None:
    """Delete the record of every batch that has a cache key with this prefix."""
    for path in (home / _FOLDER).glob("*/*.json"):
        if key_prefix.encode() in path.read_bytes():
            path.unlink(missing_ok=True)


def _read(path: Path) -> PendingBatch | None:
    try:
        fields = json.loads(path.read_bytes())
        refuse_newer(path, fields["format"], FORMAT)
        return PendingBatch(**fields)
    # Another run has just collected it.
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise CragError(f"{path} is damaged. Delete it to submit its requests again.") from None
