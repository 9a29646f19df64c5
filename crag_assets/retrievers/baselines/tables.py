"""The table that each baseline fills."""

from crag_assets.store.schema import BOOL, FLOAT, INT, TEXT, Column, Table


def epochs_table(name: str, title: str) -> Table:
    return Table(
        f"{name}_epochs",
        f"One row per pass of {title}'s training. The model is stored beside it.",
        ("phase", "epoch"),
        (
            Column("phase", TEXT, "`pretraining` or `training`."),
            Column("epoch", INT, "The pass, from 1."),
            Column("loss", FLOAT, "Its mean loss."),
            Column(
                "recall", FLOAT, "The mean of Recall@10 and @50 on validation turns; null in pre-training."
            ),
            Column("is_kept", BOOL, "Whether the stored model is the one after this pass."),
        ),
    )
