"""Notes of the batches that are out. Each is on disk before its batch starts, so none is paid for twice."""

import json
from collections.abc import Set
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.llm.cache import FORMAT, cache_key
from crag_assets.store.atomic import write_text
from crag_assets.store.sqlite import refuse_newer


@dataclass
class BatchNote:
    file_id: str
    uploaded_at: float
    settings: dict[str, dict[str, Any]]
    """What each request was sent with, by its key."""
    batch_id: str | None = None
    format: int = FORMAT

    @property
    def name(self) -> str:
        return self.batch_id or f"the batch of {self.file_id}"


class NoteFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[Path, BatchNote] = {}

    def holding(self, keys: Set[str]) -> list[BatchNote]:
        paths = sorted(self.folder.glob("*.json"))
        self._read = {path: note for path in paths if (note := self._read.get(path) or _read(path))}
        return [note for note in self._read.values() if not keys.isdisjoint(note.settings)]

    def path(self, note: BatchNote) -> Path:
        return self.folder / f"{cache_key(note.file_id)}.json"

    def save(self, note: BatchNote) -> None:
        write_text(self.path(note), json.dumps(asdict(note)))


def _read(path: Path) -> BatchNote | None:
    try:
        fields = json.loads(path.read_bytes())
        refuse_newer(path, fields["format"], FORMAT)
        return BatchNote(**fields)
    except FileNotFoundError:  # another run has just collected it
        return None
    except (ValueError, KeyError, TypeError):
        raise CragError(f"{path} is damaged. Delete it to submit its requests again.") from None
