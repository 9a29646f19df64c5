"""Items, Reddit comments and dialogue turns."""

from dataclasses import replace

from crag_assets.store.schema import BOOL, FLOAT, INT, LONG, TEXT, TEXTS, TIME, Column, Table

ITEM_ID = Column("item_id", TEXT, "The item's id in `items`.")
TURN_ID = Column("turn_id", TEXT, "The turn's id in `turns`.")
DIALOGUE_ID = Column("dialogue_id", TEXT, "The conversation; on Reddit, the whole thread.")
SPLIT = Column("split", TEXT, "`train`, `validation` or `test`.")

ITEMS = Table(
    "items",
    "One row per item that a mention can link to.",
    ("item_id",),
    (
        Column("item_id", TEXT, "The source's own id, kept as text."),
        Column("title", TEXT, "Title in reading order, without the year."),
        Column("year", INT, "Year of release, which tells remakes apart."),
        Column(
            "popularity", FLOAT, "Votes or ratings in the source. It breaks ties between items of one title."
        ),
        Column("aliases", TEXTS, "Other titles of the same item."),
        Column("genres", TEXTS, "Genres, in lower case."),
        Column("people", TEXTS, "Directors, authors and cast."),
        Column("description", TEXT, "Plot or blurb."),
        Column("imdb_id", TEXT, "IMDb id with its `tt`, where known."),
    ),
)

COMMENTS = Table(
    "comments",
    "One row per Reddit post or comment, from the newest dump that holds it, or with `test_until` the oldest. "
    "Usernames are not stored.",
    ("kind", "id"),
    (
        Column("id", TEXT, "Reddit's bare base-36 id."),
        Column("kind", TEXT, "`post` or `comment`."),
        Column("parent_id", TEXT, "What it answers: `t1_` and a comment's id, or `t3_` and a post's."),
        Column("thread_id", TEXT, "The post's bare id."),
        Column("subreddit", TEXT, "Subreddit, in lower case."),
        Column("created_at", TIME, "When it was written."),
        Column("text", TEXT, "Unescaped text; a post's title comes first. Null when deleted or removed."),
        Column("month", TEXT, "Month of `created_at`, as YYYY-MM: the partition."),
        Column("flair", TEXT, "A post's flair, in lower case."),
        Column("score", LONG, "Upvotes less downvotes."),
        Column(
            "speaker_key", TEXT, "Tells writers apart within one thread only. Null for a deleted account."
        ),
        Column("is_submitter", BOOL, "Whether the post's writer wrote it, where the dump says so."),
        Column("is_bot", BOOL, "Whether a bot or a moderator's notice wrote it."),
        Column("retrieved_at", TIME, "When the archive last fetched it; failing that, its last edit."),
    ),
)

DUMPS = replace(
    COMMENTS,
    name="dumps",
    description="One row per wanted line of a dump file, before repeats are merged. Outdated text is null.",
    key=(),
)

TURNS = Table(
    "turns",
    "One row per utterance. A turn's context is its chain of parents, so a thread's paths share rows.",
    ("turn_id",),
    (
        Column("turn_id", TEXT, "Unique within the data set."),
        DIALOGUE_ID,
        Column("parent_id", TEXT, "The turn before this one; null for the first. Parents come first."),
        Column("position", INT, "How many turns come before it."),
        Column("is_seeker", BOOL, "True for the one who asks, false for a recommender."),
        Column("text", TEXT, "What was said, with titles spelt out."),
        SPLIT,
        Column("user_id", TEXT, "The dialogue's seeker, where the source follows one across dialogues."),
        Column("created_at", TIME, "When it was said, where known."),
    ),
)

LIKED_LABELS = Table(
    "liked_labels",
    "One row per dialogue and item on the form that ReDial's seeker filled in afterwards. Never a feature.",
    ("dialogue_id", "item_id"),
    (DIALOGUE_ID, ITEM_ID, SPLIT, Column("liked", BOOL, "The seeker's answer; null for `did not say`.")),
)

MENTIONS = Table(
    "mentions",
    "One row per item named in a turn. A turn whose extraction failed has a row with no title.",
    ("turn_id", "position"),
    (
        TURN_ID,
        Column("position", INT, "Order within the turn, from 0."),
        Column("raw_title", TEXT, "The title as the extractor gave it."),
        Column("item_id", TEXT, "The linked item; null when the mention was dropped."),
        Column("attitude", INT, "The speaker's attitude from -2 to 2; null when nothing judged it."),
        Column(
            "extractor", TEXT, "A model's name, `none` for text matching, or `dataset` for its own marks."
        ),
        Column("method", TEXT, "What linked it: `char`, `word`, `both`, `none`, `text`, `link` or `marked`."),
        Column("char_item_id", TEXT, "The nearest item by characters."),
        Column("word_item_id", TEXT, "The nearest item by words (BM25)."),
        Column("status", TEXT, "`ok`, `failed` or `refused`."),
    ),
)

INTERACTIONS = Table(
    "interactions",
    "One row per like in the training data, from a training dialogue or from your file of interactions. The "
    "variant that ends in `/outside` repeats the file's likes as they were read, so count within one variant.",
    ("user_id", "item_id"),
    (
        Column("user_id", TEXT, "The matrix row: the last turn of a dialogue's path, or an outside user."),
        ITEM_ID,
        Column("dialogue_id", TEXT, "The dialogue that it came from; null for an outside user."),
        Column("created_at", TIME, "When, where known."),
    ),
)

EARLIER_MENTIONS = replace(
    MENTIONS,
    name="earlier_mentions",
    description="The labels that an experiment's present `mentions` replaced.",
)
