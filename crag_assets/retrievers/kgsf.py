"""KGSF as a retriever."""

from crag_assets.retrievers.baselines.method import Model, baseline_method, epochs_table


def _import_model() -> Model:
    from crag_assets.retrievers.baselines.kgsf import Kgsf, prepare

    return Kgsf, prepare


EPOCHS = epochs_table("kgsf", "KGSF")
METHOD = baseline_method(
    EPOCHS, _import_model, ["entities", "triples", "word_edges"], reads="dialogue", redial_graph="kgsf"
)
