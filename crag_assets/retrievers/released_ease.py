"""The EASE weights that CRAG's authors published."""

from pathlib import Path

from crag_assets.retrievers.ease import Ease
from crag_assets.sources.crag_release import read_weights


def released_ease(matrix: Path, ids: Path, rows: Path, columns: Path) -> Ease:
    return Ease(*read_weights(matrix, ids, rows, columns))
