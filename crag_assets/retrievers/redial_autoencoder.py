"""ReDial's autoencoder as a retriever."""

from crag_assets.retrievers.baselines.method import Model, baseline_method, epochs_table


def _import_model() -> Model:
    from crag_assets.retrievers.baselines.autoencoder import Autoencoder, prepare

    return Autoencoder, prepare


EPOCHS = epochs_table("autoencoder", "the autoencoder")
METHOD = baseline_method(EPOCHS, _import_model, ["interactions"])
