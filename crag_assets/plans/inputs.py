"""Makes sure that the files and packages which a plan needs are there before it runs."""

from crag_assets.errors import CragError
from crag_assets.pipeline.keys import paths_of, require_exists
from crag_assets.pipeline.stage import Plan


def gather_inputs(plan: Plan, to_run: bool = True) -> None:
    """Download the missing public files, and raise for any other missing file before work starts.

    A missing package is an error too, unless `to_run` is off, as it is for a forecast. Then it is only a notice.
    """
    for check in plan.requirements:
        try:
            check()
        except CragError as error:
            if to_run:
                raise
            plan.notice(str(error))
    for fetch in plan.fetches:
        fetch()
    for stage in plan.stages.values():
        for path in paths_of(stage):
            require_exists(path)
