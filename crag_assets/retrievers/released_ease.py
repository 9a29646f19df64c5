"""The EASE weights that CRAG's authors published."""

from pathlib import Path

from crag_assets.datasets.crag_release import read_weights
from crag_assets.retrievers.ease import Ease


def released_ease(matrix: Path, ids: Path, rows: Path, columns: Path) -> Ease:
    return Ease(*read_weights(matrix, ids, rows, columns))
