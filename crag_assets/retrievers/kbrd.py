"""KBRD as a retriever."""

from crag_assets.retrievers.baselines.method import Model, baseline_method, epochs_table


def _import_model() -> Model:
    from crag_assets.retrievers.baselines.kbrd import Kbrd, prepare

    return Kbrd, prepare


EPOCHS = epochs_table("kbrd", "KBRD")
METHOD = baseline_method(
    EPOCHS, _import_model, ["entities", "triples"], reads="dialogue", redial_graph="kgsf"
)
