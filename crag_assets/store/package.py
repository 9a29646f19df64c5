"""Where the package's own files lie."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def shipped(name: str) -> Path:
    """A folder that lies beside the package in a checkout, and inside it in a wheel."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name
