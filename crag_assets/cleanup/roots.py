"""What `crag gc` must leave for the saved experiments, such as the stages of a run that a limit stopped."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from crag_assets.cleanup.garbage import Roots
from crag_assets.errors import CragError
from crag_assets.experiment.loading import current_experiment
from crag_assets.llm.config import EmbeddingConfig, ModelConfig
from crag_assets.llm.embedded import files
from crag_assets.llm.session import LlmSession
from crag_assets.pipeline.keys import paths_of, require
from crag_assets.pipeline.lookup import Lookup
from crag_assets.pipeline.stage import Stage, leaves
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home


def find_roots(home: Home, names: Iterable[str], warn: Callable[[str], None]) -> Roots:
    roots = Roots()
    with LlmSession(home.root) as session:
        for name in names:
            lookup = Lookup(home, session, run_id="")
            try:
                for stage in make_plan(current_experiment(home, name, {}), home).stages.values():
                    for path in paths_of(stage):
                        require(path)
                        roots.inputs.add(path)
                    roots.inputs.update(_model_files(stage))
                    roots.folders.update(
                        each.folder for each in map(lookup.find, lookup.parts(stage)) if each
                    )
            except CragError as error:
                roots.are_known = False
                warn(f"Only what {name} has published is sure to be kept: {error}")
    return roots


def _model_files(stage: Stage) -> Iterator[Path]:
    for model in leaves(stage.args):
        if isinstance(model, ModelConfig | EmbeddingConfig) and model.is_embedded and files.is_here(model):
            yield from (
                [files.gguf_file(model.name)] if isinstance(model, ModelConfig) else files.onnx_files(model)
            )
