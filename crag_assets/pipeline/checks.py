"""What must hold of a step's stored outputs. Dagster runs these as asset checks, and publishing insists on them."""

from collections.abc import Iterable, Iterator

from crag_assets.pipeline.calls import too_many_lost
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Files, Stage
from crag_assets.store.unique_keys import repeated_key

UNIQUE_KEY = "unique_key"
FAILED_REPLIES = "failed_replies"


def checks_of(stages: Iterable[Stage]) -> dict[str, str]:
    """Each check's description, by its name."""
    found: dict[str, str] = {}
    for stage in stages:
        found |= {check.name: check.description for check in stage.checks}
        if stage.table.key:
            found[UNIQUE_KEY] = f"No two rows of a variant share {', '.join(stage.table.key)}."
        if stage.models:
            found[FAILED_REPLIES] = "The share of rows that failed or were refused is within `max_failed`."
    return found


def failed_checks(stages: Iterable[Stage], runner: Runner) -> dict[str, str]:
    """The first problem that each check finds, by the check's name."""
    failed: dict[str, str] = {}
    for stage in stages:
        if stage not in runner.checked:
            problems = {name: f"{stage.name}: {text}" for name, text in _problems(stage, runner) if text}
            runner.checked.update([] if problems else [stage])
            failed = problems | failed
    return failed


def _problems(stage: Stage, runner: Runner) -> Iterator[tuple[str, str | None]]:
    paths = runner.paths(stage)
    yield FAILED_REPLIES, too_many_lost(runner.stored(stage), runner.experiment.max_failed)
    repeated = repeated_key(stage.table, paths)
    yield UNIQUE_KEY, f"more than one row has {repeated}." if repeated else None
    for check in stage.checks:
        given = {name: runner.resolve(stage.args[name]) for name in check.needs}
        for name in check.needs_files:
            source = stage.args[name]
            given[name] = runner.resolve(source if isinstance(source, Files) else Files(source))
        yield check.name, check.problem(paths, **given)
