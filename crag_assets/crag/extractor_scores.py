"""Measures how well an LLM finds mentions, on the data with which `crag run linking` measures text matching."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crag_assets.crag.extract import ExtractionConfig
from crag_assets.crag.fallback import label_texts
from crag_assets.evaluate.metrics import summarise
from crag_assets.linking.evaluation import score_linking
from crag_assets.linking.labelled import Half, read_labelled
from crag_assets.linking.linker import Linker
from crag_assets.llm.messages import Ask
from crag_assets.store.output import Output


def measure_labelling(
    files: Sequence[Path], linker: Linker, half: Half, ask: Ask, config: ExtractionConfig
) -> Output:
    """Label one half of the utterances with the model, and score its mentions against the reference labels."""
    rows, notes = label_texts([each.text for each in read_labelled(files, half)], linker, ask, config)
    return replace(summarise(score_linking(files, linker, half, rows)), notes=notes)
