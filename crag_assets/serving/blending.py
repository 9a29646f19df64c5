"""The blends that a run has fitted, as the server answers with them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from crag_assets.crag.blend import BLEND_WEIGHTS, Blended, Blender
from crag_assets.crag.systems import BLENDED, System
from crag_assets.dialogue.lists import Entry, Listing
from crag_assets.dialogue.query import Query, Retriever
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.models import NONE
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.choosing import Pick
from crag_assets.store.published import PublishedStage


class ServedBlend:
    def __init__(
        self, artefacts: Artefacts, experiment: Experiment, source: System, fitted: Sequence[PublishedStage]
    ) -> None:
        """`fitted` has the weights for each variant of the `source`, which makes the lists."""
        model, k = experiment.model_label(source), experiment.depth_of(source)
        chosen = max(fitted, key=lambda each: (each.labels["model"] == model, each.labels.get("k") == k))
        self._artefacts, self._asks = artefacts, model != NONE
        self._blender = Blender(artefacts.retriever(BLENDED), artefacts.titles, artefacts.rows(chosen))
        uses_lists = self._blender.uses_lists
        is_same_model = chosen.labels["model"] == model
        self.suits_model = self._asks and (is_same_model or uses_lists)
        """Whether this blend is the default for the LLM. That another LLM's lists did not help says nothing of this
        one."""
        self.system = source if uses_lists else System(retriever=BLENDED)
        """What the server runs. A blend that stays with the ranker asks no LLM."""
        self.note = "" if is_same_model else f"The blend's weights were learnt with {chosen.labels['model']}."
        if not uses_lists:
            self.note = "The blend stays with the ranker. For an LLM's answers: --set systems=crag_ranker."

    def picks(
        self,
        query: Query,
        listed: Sequence[Entry],
        alone: Sequence[Pick],
        best: Callable[[Retriever], list[Pick]],
    ) -> list[Pick]:
        """The blended list. An item is credited to the LLM if that wrote it and the ranker `alone` did not pick it."""
        picks = best(Blended(self._blender, {query.turn_id: Listing(listed)}))
        written = {entry.item_id for entry in listed if entry.title and self._asks}
        own = written - {pick.item_id for pick in alone}
        return [replace(pick, source="llm") if pick.item_id in own else pick for pick in picks]


def fitted_blends(artefacts: Artefacts, experiment: Experiment) -> dict[str, ServedBlend]:
    """The blends whose lists the server can make, by name."""
    stages, blends = artefacts.stages(BLEND_WEIGHTS.name), {}
    for name, source in experiment.blends.items():
        system = experiment.known_systems.get(source)
        fitted = [each for each in stages if each.labels["system"] == name]
        if fitted and system and not system.remembers and system.retriever in (None, *artefacts.retrievers):
            blends[name] = ServedBlend(artefacts, experiment, system, fitted)
    return blends
