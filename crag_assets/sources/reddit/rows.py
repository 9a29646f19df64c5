"""Parsed records as rows of `dumps`: text cleaned, ids made regular, usernames gone."""

import html
import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import acero
from xxhash import xxh32_hexdigest

from crag_assets.sources.reddit.records import DumpRecord
from crag_assets.store.schema import BOOL, FLOAT, LONG, TEXT, TIME

_PLACEHOLDERS = frozenset(
    ("[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]", "[ Removed by moderator ]")
)
_ENTITY = re.compile(r"&#?\w{1,10};")
# Starting at the slash, and looking back from it, is many times faster than trying each letter.
_USER = re.compile(
    r"""(?ix) / (?: (?<=\bu/) | (?<=\bu\\/) | (?<=reddit\.com/user/) | (?<=(?<![\w/])/user/) | (?<=\br/) u\\?_ )
    (?: [a-z0-9_-] | \\[_-] ){3,}"""
)
_BOT_NAME = r"(?i)^automoderator$|-modteam$|^bot[_-]|bot[_\d-]*$"
_HUMAN_NAME = r"(?i:ro|tal|ab|ca|tur)bot[_\d-]*$"


def to_columns(records: list[DumpRecord]) -> pa.RecordBatch:
    """The part of the work that needs the interpreter: taking the fields out, and cleaning the text."""
    columns = {
        "id": pa.array([r.id for r in records], TEXT),
        "link_id": pa.array([r.link_id for r in records], TEXT),
        "parent_id": pa.array([r.parent_id for r in records], TEXT),
        "subreddit": pa.array([r.subreddit for r in records], TEXT),
        "author": pa.array([r.author for r in records], TEXT),
        "created": pa.array([r.created_utc for r in records], FLOAT),
        "fetched": pa.array([_fetched(r) for r in records], FLOAT),
        "text": pa.array([_text(r) for r in records], TEXT),
        "flair": pa.array([None if r.link_id else _flair(r) for r in records], TEXT),
        "score": pa.array([r.score for r in records], LONG),
        "is_submitter": pa.array([r.is_submitter for r in records], BOOL),
        "by_moderator": pa.array([r.distinguished == "moderator" for r in records], BOOL),
    }
    return pa.record_batch(columns)


def to_rows(columns: list[pa.RecordBatch], bots: tuple[str, ...]) -> pa.Table:
    """The rest is one Arrow plan, which runs beside the parser since it hardly needs the interpreter."""
    given = pa.table(pa.concat_batches(columns or [to_columns([])]))
    field, nothing = pc.field, pa.scalar(None, TEXT)
    regular = {name: field(name) for name in given.column_names} | {
        "id": _bare(field("id")),
        "thread": _bare(pc.coalesce(field("link_id"), field("id"))),
        "subreddit": pc.ascii_lower(field("subreddit")),
        "author": pc.if_else(field("author").isin(["", *_PLACEHOLDERS]), nothing, field("author")),
        "created": _time(field("created")),
    }
    is_post, thread, subreddit = field("link_id").is_null(), field("thread"), field("subreddit")
    day = field("created").cast(pa.timestamp("us")).cast(pa.date32(), safe=False)
    final = {
        "id": field("id"),
        "kind": pc.if_else(is_post, "post", "comment"),
        "parent_id": pc.if_else(is_post, nothing, _parent(field("parent_id"), thread)),
        "thread_id": thread,
        # A user's own page is a subreddit named after them.
        "subreddit": pc.if_else(pc.starts_with(subreddit, "u_"), "u_[user]", subreddit),
        "created_at": field("created"),
        "text": field("text"),
        "month": pc.binary_replace_slice(day.cast(TEXT), 7, 10, ""),
        "flair": field("flair"),
        "score": field("score"),
        # Salted by thread, so that nobody can be followed from one to the next. It is hashed below.
        "speaker_key": pc.binary_join_element_wise(thread, field("author"), " ").cast(pa.binary()),
        "is_submitter": is_post | field("is_submitter"),
        "is_bot": field("by_moderator") | _is_bot(field("author"), bots),
        "retrieved_at": _time(field("fetched")),
    }
    plan = [acero.Declaration("table_source", acero.TableSourceNodeOptions(given))]
    plan += [
        acero.Declaration("project", acero.ProjectNodeOptions(list(step.values()), list(step)))
        for step in (regular, final)
    ]
    rows = acero.Declaration.from_sequence(plan).to_table(use_threads=False)
    keys = pa.array([name and xxh32_hexdigest(name) for name in rows["speaker_key"].to_numpy()], TEXT)
    return rows.set_column(rows.column_names.index("speaker_key"), "speaker_key", keys)


def _cleaned(text: str) -> str:
    """Unescape once, and mask usernames. An ampersand that starts no entity, as in a URL, is left alone."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "/" in text:
        text = _USER.sub("/[user]", text)
    return text


def _text(record: DumpRecord) -> str | None:
    """Most texts need no cleaning, and are spared a call and the hashing that a search of the set takes."""
    if record.second_fetch and record.second_fetch.was_deleted_later:
        return None
    text = record.body if record.link_id else _title_and_body(record)
    if not text or (text[0] == "[" and text in _PLACEHOLDERS):
        return None
    return _cleaned(text) if "&" in text or "/" in text else text


def _title_and_body(post: DumpRecord) -> str | None:
    if post.selftext in _PLACEHOLDERS or post.title in _PLACEHOLDERS:
        return None
    return f"{post.title}\n\n{post.selftext or ''}".strip()


def _flair(post: DumpRecord) -> str | None:
    return _cleaned(post.link_flair_text or post.link_flair_css_class or "").strip().lower() or None


def _fetched(record: DumpRecord) -> float | None:
    again = record.second_fetch and record.second_fetch.retrieved_2nd_on
    fetched = again or record.retrieved_on or record.retrieved_utc
    return fetched or (record.edited if type(record.edited) is float else None) or None


def _has_prefix(id: pc.Expression) -> pc.Expression:
    return pc.starts_with(id, "t1_") | pc.starts_with(id, "t3_")


def _bare(id: pc.Expression) -> pc.Expression:
    return pc.if_else(_has_prefix(id), pc.binary_replace_slice(id, 0, 3, ""), id)


def _parent(parent: pc.Expression, thread: pc.Expression) -> pc.Expression:
    """No parent means the post. A bare one is a comment, unless it is the post's own id."""
    parent = pc.coalesce(parent, thread)
    prefix = pc.if_else(_has_prefix(parent), "", pc.if_else(parent == thread, "t3_", "t1_"))
    return pc.binary_join_element_wise(prefix, parent, "")


def _time(seconds: pc.Expression) -> pc.Expression:
    return (seconds * 1e6).cast(LONG, safe=False).cast(TIME)


def _is_bot(author: pc.Expression, bots: tuple[str, ...]) -> pc.Expression:
    named = pc.ascii_lower(author).isin(pa.array(bots, TEXT))
    likely = pc.match_substring_regex(author, _BOT_NAME) & ~pc.match_substring_regex(author, _HUMAN_NAME)
    return named | pc.coalesce(likely, False)
