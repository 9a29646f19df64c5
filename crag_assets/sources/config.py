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
    """The item's id. Without one, the id is `Title (Year)`, with the author added if that is ambiguous. Rows
    of one item are merged."""
    title: str | None = None
    """Its title. `Matrix, The (1999)` is read as The Matrix, of 1999."""
    year: str | None = None
    """Its year, or a date."""
    popularity: str | None = None
    """A number that is higher for better-known items."""
    aliases: str | None = None
    """Its other titles."""
    genres: str | None = None
    """Its genres, as a list or separated by `|`, `;` or `,`."""
    people: str | None = None
    """Its authors, directors or cast, as a list or separated by `|`, `;` or commas between full names."""
    description: str | None = None
    """Its plot or blurb."""
    imdb_id: str | None = None
    """Its IMDb id, with or without `tt`, by which other files can be joined."""


class InteractionColumns(Config):
    """The interactions' own column names, where they are not common ones. An empty name leaves one out."""

    user_id: str | None = None
    """The user. Without one, all rows belong to one person."""
    item_id: str | None = None
    """The item's id in the catalogue."""
    imdb_id: str | None = None
    """The item's IMDb id, which is tried first."""
    title: str | None = None
    """The item's title, used when there are no ids. Case, accents and punctuation are ignored."""
    year: str | None = None
    """The item's year, which separates items of the same title. It may be off by one."""
    people: str | None = None
    """The item's authors or directors, who separate items of the same title."""
    rating: str | None = None
    """The rating: a number, `4/5`, `4 stars`, yes or no, or like or dislike. Without this column, every row
    is a like. An empty cell, or Goodreads's 0, is ignored."""
    time: str | None = None
    """When it was rated. Of two ratings of one item, the later counts."""


class DialogueColumns(Config):
    """The dialogues' own column names, where they are not common ones. An empty name leaves one out."""

    dialogue_id: str | None = None
    """The dialogue's id."""
    messages: str | None = None
    """With a row per dialogue: its list of objects with `role` and `content`."""
    role: str | None = None
    """With a row per utterance: who speaks."""
    text: str | None = None
    """With a row per utterance: what they say."""
    position: str | None = None
    """With a row per utterance: a number that orders a dialogue's rows. Without one, they are ordered by
    time, or else as in the file."""
    user_id: str | None = None
    """The seeker, to follow them across dialogues."""
    time: str | None = None
    """When it was said. Dialogues without a time count as the oldest."""
    split: str | None = None
    """`train`, `validation` (or `dev`) or `test`; or yes and no under a header such as `is_test`. A missing
    validation or test set is taken from the latest training dialogues."""
    newest_first: bool | None = None
    """Whether a dialogue's rows run from last to first, when no position or time shows it. A run asks for
    this if it is in doubt."""


class RankingColumns(Config):
    """The rankings' own column names, where they are not common ones. An empty name leaves one out."""

    turn_id: str | None = None
    """The evaluated turn, as in the table `queries`."""
    item_id: str | None = None
    """With a row per entry: the item's id."""
    title: str | None = None
    """With a row per entry: the item's title, optionally with its year, as in `Heat (1995)`."""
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
    """The source of the dialogues. `own` is your own files, `crag_release` is Reddit-v2, and `export` is a
    folder from `crag export`."""
    catalog: Path | None = None
    """The items: a table, a MovieLens release, or IMDb's `title.basics`. For `reddit`, and `crag_release`
    from JSONL, it defaults to `catalog/films.parquet` in the data folder, or else to a download from IMDb."""
    catalog_extras: tuple[Path, ...] = ()
    """More tables with a catalogue's columns, joined by IMDb id or else by id. They add to the items' lists,
    and fill their empty columns."""
    catalog_columns: CatalogColumns = CatalogColumns()
    """The names of the catalogue's columns, where they are not recognised. An empty name ignores a column."""
    imdb: ImdbConfig = ImdbConfig()
    """Which of IMDb's titles are kept."""
    dumps: Path | None = None
    """For `reddit`: the folder of dump files."""
    dump: DumpConfig = DumpConfig()
    """For `reddit`: which lines of the dumps are kept."""
    threads: ThreadConfig = ThreadConfig()
    """For `reddit`: which threads become dialogues, and how they are split. The patterns are RE2 and ignore
    case, and an empty one matches nothing."""
    interactions: Path | None = None
    """Likes or ratings to train on, besides those mined from dialogues: a table or a MovieLens release."""
    interaction_columns: InteractionColumns = InteractionColumns()
    """The names of the interactions' columns, where they are not recognised. An empty name ignores a
    column."""
    min_rating: float | None = None
    """The lowest rating that is a like. By default 3.5 out of 5, 7 out of 10, or 1 out of 1. Any other scale
    needs this setting."""
    max_unknown_share: float | None = Field(default=None, ge=0, le=1)
    """The share of the interactions, or of outside rankings, that may name items which the catalogue lacks.
    By default 0.05, or 0.5 where MovieLens is joined by IMDb id."""
    dialogues: Path | None = None
    """For `own`: a table with a row per utterance, or a row per dialogue with OpenAI-style `messages`."""
    dialogue_columns: DialogueColumns = DialogueColumns()
    """The names of the dialogues' columns, where they are not recognised. An empty name ignores a column."""
    seeker_roles: tuple[str, ...] = ("user", "seeker", "human", "customer")
    """For `own`: the roles of the one who asks, in any case."""
    recommender_roles: tuple[str, ...] = ("assistant", "recommender", "agent", "bot", "gpt", "ai")
    """For `own`: the roles of the one who recommends. `system`, `developer` and `tool` messages are dropped
    unless listed."""
    plugin: str | None = None
    """For `own`: your reader of `dialogues`, as `module:function` or `path/to/file.py:function`."""
    graph: Path | None = None
    """A knowledge graph, as a table with the columns `head`, `relation` and `tail`. Entities are found in
    text by name, such as `Tom_Hanks` by "Tom Hanks"; name an opaque id in a triple whose relation is `label`,
    `name` or `alias`. By default ReDial uses DBpedia, and other data a graph of the catalogue's people and
    genres."""
    graph_columns: TripleColumns = TripleColumns()
    """The names of the columns in `data.graph`, where they are not recognised."""
    item_entities: Path | None = None
    """A table with the columns `item_id` and `entity`, which ties items to `data.graph`. Without it, the
    triples must use the items' ids."""
    item_entity_columns: EntityColumns = EntityColumns()
    """The names of the columns in `data.item_entities`, where they are not recognised."""
    word_graph: Path | None = None
    """For KGSF: a table of related words, in the columns `head` and `tail`. By default ReDial has ConceptNet's."""
    release: Path | None = None
    """For `crag_release`: the authors' unpacked folder, which holds `data/` and `models/`, or the folder
    `crag` of an export. It may also be a JSONL file of their test turns, which has no training data, so that
    only systems without a retriever run. The default is `reddit_v2/test_turns.jsonl` in the data folder."""
    export: Path | None = None
    """For `export`: a folder that `crag export` wrote."""
    validation_dialogues: int = Field(default=1000, ge=1)
    """For `redial`: how many of the latest training dialogues are held out for validation."""
    redial_info: bool = True
    """For `redial`: whether films get genres, people and plots from `redial/id2info.json`. The ranker is
    weaker without them."""
    redial_graph: Literal["kgsf", "unicrs", "catalog"] | None = None
    """For `redial`: one knowledge graph for all retrievers. By default KBRD and KGSF use `kgsf`, and the
    others `unicrs`."""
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
