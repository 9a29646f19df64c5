"""What a long computation gets, if its function has the argument `workspace`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    folder: Path
    """For checkpoints. The next run of the same stage finds it again, and it is removed once the stage is stored."""
    report: Callable[[int, int, str], None] = lambda done, total, text: None
    """Shows progress. It raises when the run has been stopped."""
