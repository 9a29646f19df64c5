"""What each experiment last produced. The warehouse, the recommender and `crag gc` all start from here."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.store.atomic import holds, write_if_changed
from crag_assets.store.home import Home
from crag_assets.store.manifests import Stored


@dataclass(frozen=True)
class PublishedStage:
    variant_id: str
    output: Stored
    recipe: dict[str, str]
    """A digest of each argument, so that a plan can say which one changed."""
    labels: dict[str, Any]
    settings: dict[str, Any]
    upstream: dict[str, str]
    """For each table that it derives from, the variant of the nearest such stage."""


@dataclass(frozen=True)
class Published:
    name: str
    experiment: dict[str, Any]
    """The settings that made these outputs."""
    stages: dict[str, PublishedStage]
    finished: bool
    notices: list[str] = field(default_factory=list)
    earlier_mentions: PublishedStage | None = None
    """The labels that the present ones replaced, for comparing two extractions."""


def published_path(home: Home, name: str) -> Path:
    return home.experiments / name / "published.json"


def published_names(home: Home) -> list[str]:
    return sorted(path.parent.name for path in home.experiments.glob("*/published.json"))


def newest_first(home: Home) -> list[str]:
    """The experiments' names, by when their results last changed."""
    return sorted(published_names(home), key=lambda name: -published_path(home, name).stat().st_mtime_ns)


def require_results(home: Home, name: str) -> None:
    if name not in (known := published_names(home)):
        cure = f"It has: {', '.join(known)}." if known else "Run one first: crag run."
        raise CragError(f"{home.root} holds no results of an experiment named '{name}'. {cure}")


def read_published(home: Home, name: str) -> Published | None:
    import msgspec

    path = published_path(home, name)
    # Only the standard library's parser reads the NaN that a stage may have noted.
    return msgspec.convert(json.loads(path.read_bytes()), Published) if path.exists() else None


def all_published(home: Home) -> list[Published]:
    return [found for name in published_names(home) if (found := read_published(home, name))]


def write_published(home: Home, published: Published) -> None:
    """Leaves an unchanged file alone, and with it the warehouse."""
    write_if_changed(published_path(home, published.name), _as_json(published))


def is_published(home: Home, published: Published) -> bool:
    return holds(published_path(home, published.name), _as_json(published))


def _as_json(published: Published) -> str:
    return json.dumps(published, default=vars)
