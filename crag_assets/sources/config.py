"""Settings that say where the items, dialogues and interactions come from."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from crag_assets.config import Config
from crag_assets.sources.reddit.config import DumpConfig, ThreadConfig

MAX_UNKNOWN_SHARE = 0.05


class CatalogColumns(Config):
    """The catalogue's own column names, where they are not common ones. An empty name leaves a column out."""

    item_id: str | None = None
    """The item's id. Without one, its title and year serve."""
    title: str | None = None
    """Its title."""
    year: str | None = None
    """Its year, or a date."""
    popularity: str | None = None
    """A number that is higher for better-known items."""
    aliases: str | None = None
    """Its other titles."""
    genres: str | None = None
    """Its genres."""
    people: str | None = None
    """Its authors, directors or cast."""
    description: str | None = None
    """Its plot or blurb."""
    imdb_id: str | None = None
    """Its IMDb id."""


class InteractionColumns(Config):
    """The interactions' own column names, where they are not common ones. An empty name leaves one out."""

    user_id: str | None = None
    """Who. Without one, the file is one person's."""
    item_id: str | None = None
    """The item's id in the catalogue."""
    imdb_id: str | None = None
    """The item's IMDb id, which is tried first."""
    title: str | None = None
    """Without ids: the item's title."""
    year: str | None = None
    """Without ids: the item's year, which tells namesakes apart."""
    people: str | None = None
    """Without ids: the item's authors or directors, who tell namesakes apart."""
    rating: str | None = None
    """How much they liked it. Without one, every row is a like."""
    time: str | None = None
    """When."""


class DialogueColumns(Config):
    """The dialogues' own column names, where they are not common ones. An empty name leaves one out."""

    dialogue_id: str | None = None
    """The conversation."""
    messages: str | None = None
    """With a row per dialogue: its list of objects with `role` and `content`."""
    role: str | None = None
    """With a row per utterance: who speaks."""
    text: str | None = None
    """With a row per utterance: what they say."""
    position: str | None = None
    """With a row per utterance: a number that orders a dialogue's rows. Without one, times or the file do."""
    user_id: str | None = None
    """The seeker, to follow them across dialogues."""
    time: str | None = None
    """When."""
    split: str | None = None
    """`train`, `validation` or `test`. Without one, dialogues are split 80/10/10 by time or order."""
    newest_first: bool | None = None
    """Whether a dialogue's last utterance is its first row, where no position or time tells. Asked for if in doubt."""


class RankingColumns(Config):
    """The rankings' own column names, where they are not common ones. An empty name leaves one out."""

    turn_id: str | None = None
    """The turn that is answered."""
    item_id: str | None = None
    """With a row per entry: the item's id."""
    title: str | None = None
    """With a row per entry: the item's title."""
    rank: str | None = None
    """With a row per entry: its place, the lowest first."""
    score: str | None = None
    """With a row per entry and no rank: its score, the highest first."""
    item_ids: str | None = None
    """With a row per turn: its list of ids."""
    titles: str | None = None
    """With a row per turn: its list of titles."""


class TripleColumns(Config):
    """The graph's own column names, where they are not common ones."""

    head: str | None = None
    """The entity that a fact is about."""
    relation: str | None = None
    """The kind of fact."""
    tail: str | None = None
    """The other entity."""


class EntityColumns(Config):
    """The own column names of the file of items' entities, where they are not common ones."""

    item_id: str | None = None
    """The item's id in the catalogue."""
    entity: str | None = None
    """Its name in the graph."""


class ImdbConfig(Config):
    """Which titles of IMDb's `title.basics` become items."""

    types: tuple[str, ...] = ("movie",)
    """Values of `titleType` to keep, such as `movie`, `tvMovie` or `tvSeries`."""
    min_votes: int = Field(default=100, ge=0)
    """Titles with fewer votes are left out."""


class DataConfig(Config):
    """Where the items, dialogues and interactions come from."""

    kind: Literal["reddit", "redial", "inspired", "crag_release", "own", "export"] = "own"
    """Which reader gives the dialogues."""
    catalog: Path | None = None
    """The items: a table, a MovieLens release, or IMDb's `title.basics`. For `reddit`, and `crag_release`
    from JSONL, it defaults to `catalog/films.parquet` in the data folder, or else to a download from IMDb."""
    catalog_extras: tuple[Path, ...] = ()
    """Tables that add aliases, plots, people or genres to the items whose id or IMDb id they hold."""
    catalog_columns: CatalogColumns = CatalogColumns()
    """The catalogue's column names."""
    imdb: ImdbConfig = ImdbConfig()
    """Which of IMDb's titles are kept."""
    dumps: Path | None = None
    """For `reddit`: the folder of dump files."""
    dump: DumpConfig = DumpConfig()
    """For `reddit`: which lines of the dumps are kept."""
    threads: ThreadConfig = ThreadConfig()
    """For `reddit`: which threads become dialogues, and how they are split."""
    interactions: Path | None = None
    """Likes or ratings to train on, besides those mined from dialogues: a table or a MovieLens release."""
    interaction_columns: InteractionColumns = InteractionColumns()
    """The interactions' column names."""
    min_rating: float | None = None
    """The lowest rating that is a like. By default 3.5 out of 5, 7 out of 10, or 1 out of 1."""
    max_unknown_share: float | None = Field(default=None, ge=0, le=1)
    """The share of the interactions, or of outside rankings, that may name items which the catalogue lacks.
    By default 0.05, or 0.5 where MovieLens is joined by IMDb id."""
    dialogues: Path | None = None
    """For `own`: a table with a row per utterance, or a row per dialogue with OpenAI-style `messages`."""
    dialogue_columns: DialogueColumns = DialogueColumns()
    """The dialogues' column names."""
    seeker_roles: tuple[str, ...] = ("user", "seeker", "human", "customer")
    """For `own`: the roles of the one who asks, in any case."""
    recommender_roles: tuple[str, ...] = ("assistant", "recommender", "agent", "bot", "gpt", "ai")
    """For `own`: the roles of the one who recommends. `system` and `tool` messages are dropped unless listed."""
    plugin: str | None = None
    """For `own`: your reader of `dialogues`, as `module:function` or `path/to/file.py:function`."""
    graph: Path | None = None
    """A knowledge graph: a table of triples. By default ReDial has DBpedia's, and other data gets one of the
    catalogue's people and genres."""
    graph_columns: TripleColumns = TripleColumns()
    """The graph's column names."""
    item_entities: Path | None = None
    """A table of each item's entity in `graph`. Without it, the triples call items by their ids."""
    item_entity_columns: EntityColumns = EntityColumns()
    """That table's column names."""
    word_graph: Path | None = None
    """For KGSF: a table of related words, in the columns `head` and `tail`. By default ReDial has ConceptNet's."""
    release: Path | None = None
    """For `crag_release`: the authors' unpacked folder, a JSONL file of test turns in their format, or the
    folder `crag` of an export. It defaults to `reddit_v2/test_turns.jsonl` in the data folder."""
    export: Path | None = None
    """For `export`: a folder that `crag export` wrote."""
    validation_dialogues: int = Field(default=1000, ge=1)
    """For `redial`: how many of the latest training dialogues are held out for validation."""
    redial_info: bool = True
    """For `redial`: whether films get genres, people and plots from `id2info.json`. The ranker is weaker without."""
    redial_graph: Literal["kgsf", "unicrs", "catalog"] | None = None
    """For `redial`: one knowledge graph for all retrievers. By default each has that of its paper."""
    inspired_training: Literal["train", "dev"] = "train"
    """For `inspired`: `train` trains on train.tsv and validates on dev.tsv. `dev` needs no train.tsv: it trains
    on four fifths of dev.tsv and validates on the rest."""

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        users = {
            "catalog": ("reddit", "own", "crag_release"),
            "catalog_extras": ("reddit", "own", "crag_release", "redial"),
            "dumps": ("reddit",),
            "dialogues": ("own",),
            "plugin": ("own",),
            "release": ("crag_release",),
            "redial_graph": ("redial",),
            "export": ("export",),
        }
        for name, kinds in users.items():
            if getattr(self, name) and self.kind not in kinds:
                raise ValueError(
                    f"data.{name} is for kind {' or '.join(kinds)}; kind {self.kind} does not read it"
                )
        if self.item_entities and not self.graph:
            raise ValueError("data.item_entities needs data.graph, the triples that name those entities")
        if self.graph and self.redial_graph:
            raise ValueError("data.graph and data.redial_graph both choose the graph; keep one")
        return self
