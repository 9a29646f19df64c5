"""UniCRS as a retriever."""

from crag_assets.retrievers.baselines.method import Model, baseline_method, epochs_table


def _import_model() -> Model:
    from crag_assets.retrievers.baselines.unicrs import Unicrs, prepare

    return Unicrs, prepare


EPOCHS = epochs_table("unicrs", "UniCRS")
METHOD = baseline_method(EPOCHS, _import_model, ["entities", "triples", "workspace"], reads="dialogue")
