"""Plans the stage that fits the linker, and the stages that measure it."""

from functools import partial
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.models import NONE
from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.linker import LINKERS, Linker, fit_linker
from crag_assets.pipeline.stage import Plan, Stage
from crag_assets.sources import public
from crag_assets.store.tables.results import METRICS


def plan_linker(plan: Plan, items: Stage, config: LinkerConfig, outside: Stage | None = None) -> Stage:
    args = {"items": items, "config": config, **({"outside": outside} if outside else {})}
    return plan.add(LINKERS, "", fit_linker, args, load=Linker.load)


def plan_linking(plan: Plan, linker: Stage, experiment: Experiment) -> None:
    """Measure the linker, and any LLM extractor, on both halves of Reddit-v2's labelled utterances."""
    from crag_assets.crag.extractor_scores import measure_labelling
    from crag_assets.linking.evaluation import measure_linking
    from crag_assets.linking.labelled import ATTITUDES_FILE, FILES, read_labelled
    from crag_assets.plans import token_estimates

    if plan.data_dir is None:
        raise CragError(
            f"Measuring linking needs Reddit-v2's {' and '.join(FILES)}. Put them in a folder reddit_v2, "
            "and name the folder above it with --data or CRAG_DATA."
        )
    plan.notice(
        "The mentions were labelled by GPT-4o, and only films in the catalogue count. "
        "Text matching was tuned on the validation half; quote the test half."
    )
    files = [plan.data_dir / "reddit_v2" / name for name in FILES]
    files += filter(Path.exists, [files[0].with_name(ATTITUDES_FILE)])
    labels = {"dataset": "reddit_v2", "protocol": "default", "system": "linker", "model": NONE}
    for half in ("validation", "test"):
        args = {"files": files, "linker": linker, "half": half}
        labels |= {"split": half, "turn_set": half, "extractor": "gpt-4o"}
        plan.add(METRICS, f"linker/{half}", measure_linking, args, labels=labels)
        if model := experiment.labeller:
            config = experiment.extraction_config(model)
            own = {**labels, "system": "extractor", "model": model.label, "mode": config.mode}
            args = {**args, "ask": model, "config": config}
            estimate = token_estimates.measuring(linker, partial(read_labelled, files, half), config)
            plan.add(METRICS, f"extractor/{half}", measure_labelling, args, labels=own, estimate=estimate)


def plan_attitudes(plan: Plan) -> None:
    """Measure the attitude reader against the likes that ReDial's seekers reported, if ReDial is downloaded."""
    from crag_assets.linking.attitude_scores import REDIAL_FILES, measure_attitudes

    files = [public.redial(name).locate(plan.data_dir, plan.home) for name in REDIAL_FILES]
    if not all(map(Path.exists, files)):
        plan.notice("Attitudes were not measured, since ReDial is not here. `crag run redial` downloads it.")
        return
    labels = {"dataset": "redial", "protocol": "default", "system": "attitudes", "model": NONE}
    for split in ("validation", "test"):
        own = {**labels, "split": split, "turn_set": split, "extractor": "dataset"}
        plan.add(
            METRICS, f"attitudes/{split}", measure_attitudes, {"files": files, "split": split}, labels=own
        )
