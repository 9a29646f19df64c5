"""Lists every table, and declares the warehouse's own, which explain the columns `experiment` and `variant_id`."""

from importlib import import_module

import pyarrow as pa

from crag_assets.store.package import PACKAGE
from crag_assets.store.schema import FLOAT, INT, TEXT, Column, Table
from crag_assets.warehouse import declaring_files

EXPERIMENT = Column("experiment", TEXT, "The experiment's name.")
VARIANT_ID = Column("variant_id", TEXT, "The settings that made this row: see `variants`.")

VARIANTS = Table(
    "variants",
    "One row per distinct configuration. Stages that belong together, such as a ranking and its metrics, share one.",
    ("variant_id",),
    (
        EXPERIMENT,
        Column("variant_id", TEXT, "The experiment's name, then what sets this variant apart."),
        Column("dataset", TEXT, "The kind of data."),
        Column("split", TEXT, "The evaluated split."),
        Column("protocol", TEXT, "The rules of scoring."),
        Column("system", TEXT, "The system; null for a stage that systems share."),
        Column("model", TEXT, "The LLM, or `none`."),
        Column("k", INT, "How many items or memories were retrieved for the LLM."),
        Column("ending", TEXT, "The recommendation prompt's ending: `rag` or `rec`."),
        Column("l2_penalty", FLOAT, "EASE's λ where it was given; null where validation chose it."),
        Column("swept", TEXT, "The other swept settings that set it apart, such as `temperature 0.7`."),
        Column("repeat", INT, "Which repeat it is, from the second on. Metrics are the mean of all repeats."),
        Column(
            "turn_set",
            TEXT,
            "`full`, or `sample` for the turns that the LLM stages got; then any swept setting that changes the "
            "turns or their targets.",
        ),
        Column("extractor", TEXT, "What made the labels. Results on different labels are not comparable."),
        Column("mode", TEXT, "`faithful`, `thrifty` or `odds`; null where no LLM was asked."),
        Column("labels", TEXT, "JSON: all labels, those without a column too."),
        Column("settings", TEXT, "JSON: for each table of this variant, the resolved settings of its stage."),
        Column("notes", TEXT, "JSON: for each table of this variant, its stage's counts and choices."),
        Column(
            "upstream", pa.map_(TEXT, TEXT), "For each table that it derives from, the `variant_id` there."
        ),
    ),
)

STAGES = Table(
    "stages",
    "One row per stored output: the rows of one table for one variant.",
    ("stage",),
    (
        EXPERIMENT,
        VARIANT_ID,
        Column("stage", TEXT, "The table that it fills."),
        Column("upstream", pa.map_(TEXT, TEXT), "As in `variants`, for this stage alone, nearest first."),
    ),
)

NOTICES = Table(
    "notices",
    "One row per note that a run prints with its results.",
    (),
    (EXPERIMENT, Column("notice", TEXT, "What was left out, or what the figures do not show.")),
)


def warehouse_columns(table: Table) -> tuple[Column, ...]:
    if table in (VARIANTS, STAGES, NOTICES):
        return table.columns
    by_name = {column.name: column for column in VARIANTS.columns}
    return (EXPERIMENT, VARIANT_ID, *(by_name[name] for name in table.labels), *table.columns)


def all_tables() -> dict[str, Table]:
    names = (".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in declaring_files())
    values = (value for name in names for value in vars(import_module(name)).values())
    return dict(sorted({value.name: value for value in values if isinstance(value, Table)}.items()))
