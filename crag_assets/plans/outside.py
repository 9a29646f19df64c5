"""The stages of systems that ran elsewhere: outside rankings and recorded replies."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crag_assets.crag.outside import import_rankings, import_replies
from crag_assets.crag.recommend import RECOMMENDATIONS
from crag_assets.evaluate.protocols import Family
from crag_assets.pipeline.stage import Stage
from crag_assets.plans.shared import SharedStages, prefix
from crag_assets.plans.sources import plan_public_file
from crag_assets.sources import public


def imported_systems(shared: SharedStages, family: Family) -> Iterator[tuple[str, Stage, dict[str, Any]]]:
    """Each one's variant name, lists and labels."""
    files = {f"recorded_{model}": (path, "he", model) for model, path in _recordings(shared).items()}
    files |= {name: (each.path, each.format, name) for name, each in shared.experiment.outside.items()}
    for name, (path, form, label) in files.items():
        args: dict[str, Any] = {"path": path, "catalog": shared.catalog(family), "linker": shared.linker}
        compute: Any
        if form == "he":
            args |= {"he_turns": shared.he[0], "as_he_does": family == "he"}
            compute, labels = import_replies, {"system": "zero_shot", "model": label, "k": 0}
        else:
            args |= {"items": shared.items, "turns": shared.turns}
            data = shared.experiment.data
            args |= {"queries": shared.queries(family), "max_unknown": data.max_unknown_share}
            args |= {"columns": shared.experiment.outside[name].columns, "name": name}
            if data.catalog and data.catalog.is_file():
                args |= {"catalog_file": data.catalog, "catalog_columns": data.catalog_columns}
            compute, labels = import_rankings, {"system": label, "model": "none"}
        yield name, shared.plan.add(RECOMMENDATIONS, f"{prefix(family)}/{name}", compute, args), labels


def _recordings(shared: SharedStages) -> dict[str, Path]:
    experiment = shared.experiment
    dataset, data = experiment.data.kind, experiment.data_dir
    named = {
        model: plan_public_file(shared.plan, public.he_replies(dataset, model), data, shared.home.root)
        for model in experiment.recorded
    }
    others = sorted(data.glob(f"he_et_al/{dataset}/*/extracted.jsonl")) if named and data else []
    return named | {path.parent.name: path for path in others}
