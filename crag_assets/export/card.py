"""The data card. Its YAML header tells Hugging Face `datasets` which files make which split."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from crag_assets.export.rows import WITHDRAWN, DataSet
from crag_assets.sources.exported import Manifest
from crag_assets.store.schema import Table
from crag_assets.store.tables.sources import TURNS

SplitCounts = dict[str, Counter[str]]

_SOURCES = {
    "reddit": (
        "Request threads on Reddit, from Pushshift or Arctic Shift dumps.",
        "The text belongs to its writers, and Reddit's terms apply. Turn ids are Reddit's own, so they lead back to "
        "the writers. Text that was deleted after the dumps were made is still here.",
    ),
    "redial": ("ReDial (Li et al., NeurIPS 2018). Crowd workers marked the films.", "CC BY 4.0."),
    "inspired": ("INSPIRED (Hayati et al., EMNLP 2020).", "Its authors state no licence. Cite their paper."),
    "crag_release": (
        "Reddit-v2 (Zhu et al., WWW 2025). Its labels are model-labelled, by GPT-4o.",
        "Its authors state no licence. It is for research, and Reddit's terms apply to the text.",
    ),
    "export": ("An earlier export, whose card names the source.", "Those on the earlier export's card."),
    "own": ("The exporter's own dialogues.", "None are stated. Ask whoever exported it."),
}


def data_card(data: DataSet, manifest: Manifest, counts: SplitCounts, sizes: dict[Table, int]) -> str:
    settings = data.published.experiment
    source, terms = _SOURCES[data.stages[TURNS.name].labels["dataset"]]
    template = Path(__file__).with_name("card.md").read_text(encoding="utf-8")
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    return environment.from_string(template).render(
        name=data.published.name,
        note=settings.get("note"),
        version=version("crag-assets"),
        source=source,
        terms=terms,
        until=settings.get("data", {}).get("threads", {}).get("test_until"),
        extractor=manifest.extractor,
        counts=counts,
        total=sum(counts.values(), Counter()),
        sizes=sizes,
        columns=TURNS.columns,
        withdrawn=WITHDRAWN,
    )
