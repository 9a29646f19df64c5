"""The code location: every experiment saved in `CRAG_HOME`. `crag ui`, `dg dev` and `dg launch` load this."""

import logging
import os
from functools import partial

import dagster as dg

from crag_assets.defs.experiment import executor, experiment_definitions
from crag_assets.errors import CragError
from crag_assets.experiment.loading import current_experiment, last_saved
from crag_assets.experiment.saved import shown_names
from crag_assets.store.home import Home

WORKERS_VARIABLE = "CRAG_WORKERS"
"""Set by `crag ui --workers` and by `crag worker`, since both must build the same steps."""


@dg.definitions
def defs() -> dg.Definitions:
    home, workers, parts = Home.resolve(), bool(os.environ.get(WORKERS_VARIABLE)), []
    for name in shown_names(home):
        load = partial(current_experiment, home, name)
        # With a file that is broken for now, the experiment stays as it last was, and its runs name the fault.
        for read in (load, partial(last_saved, home, name)):
            try:
                parts.append(experiment_definitions(read({}), load, home, workers))
                break
            except CragError as error:
                logging.getLogger(__name__).warning("Experiment %s: %s", name, error)
    return dg.Definitions.merge(*parts, dg.Definitions(executor=executor(home, workers)))
