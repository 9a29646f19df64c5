"""Making an experiment's present outputs the ones that SQL, the report and the recommender see."""

from crag_assets.errors import CragError
from crag_assets.experiment.saved import as_settings
from crag_assets.pipeline.checks import failed_checks
from crag_assets.pipeline.keys import settings_of
from crag_assets.pipeline.replaced_metrics import keep_replaced_metrics, replacement_notices
from crag_assets.pipeline.runner import OutOfDate, Runner
from crag_assets.pipeline.stage import Plan, upstream_of
from crag_assets.store.locks import lock
from crag_assets.store.output import NOTICE, UNNEEDED
from crag_assets.store.published import Published, PublishedStage, read_published, write_published
from crag_assets.warehouse import connection as warehouse


def publish(plan: Plan, runner: Runner) -> Published:
    """Publish all of the plan or nothing, so that old and new are never mixed and no system goes missing."""
    if missing := [stage for stage in plan.stages.values() if not runner.lookup.find(stage)]:
        raise OutOfDate(missing)
    for problem in failed_checks(plan.stages.values(), runner).values():
        raise CragError(problem)
    with lock(runner.home, f"publish-{plan.experiment}"):
        keep_replaced_metrics(plan, runner)
        write_published(runner.home, published := to_publish(plan, runner))
    warehouse.refresh(runner.home)
    return published


def to_publish(plan: Plan, runner: Runner) -> Published:
    stages = {
        name: PublishedStage(
            stage.variant_id,
            runner.stored(stage),
            runner.lookup.recipe(stage),
            dict(stage.labels),
            settings_of(stage),
            upstream_of(stage),
        )
        for name, stage in plan.stages.items()
        if UNNEEDED not in runner.stored(stage).notes
    }
    earlier, name = None, f"mentions/{plan.experiment}"
    if before := read_published(runner.home, plan.experiment):
        old, new = before.stages.get(name), stages.get(name)
        earlier = (
            old if old and not (new and new.output.digest == old.output.digest) else before.earlier_mentions
        )
    return Published(
        plan.experiment,
        as_settings(runner.experiment),
        stages,
        finished=True,
        notices=notices_of(plan, runner),
        earlier_mentions=earlier,
    )


def notices_of(plan: Plan, runner: Runner) -> list[str]:
    notes = (runner.stored(stage).notes for stage in plan.stages.values())
    noted = dict.fromkeys(each[NOTICE] for each in notes if NOTICE in each)
    return [*plan.notices, *noted, *replacement_notices(runner.home, runner.experiment)]
