"""Parsed records as rows of `dumps`: text cleaned, ids made regular, usernames gone."""

import html
import re

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh32_hexdigest

from crag_assets.sources.reddit.records import DumpRecord
from crag_assets.store.schema import BOOL, FLOAT, LONG, TEXT, TIME
from crag_assets.store.tables.sources import DUMPS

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


def to_rows(records: list[DumpRecord], bots: tuple[str, ...]) -> pa.Table:
    """Whatever can be is done a column at a time, in Arrow, which also frees the interpreter for parsing."""
    is_post = pa.array([r.link_id is None for r in records], BOOL)
    ids = _bare(pa.array([r.id for r in records], TEXT))
    threads = pc.coalesce(_bare(pa.array([r.link_id for r in records], TEXT)), ids)
    parents = _parents(pa.array([r.parent_id for r in records], TEXT), threads)
    authors = pa.array([r.author for r in records], TEXT)
    authors = pc.if_else(pc.is_in(authors, pa.array(["", *_PLACEHOLDERS])), None, authors)
    subreddits = pc.ascii_lower(pa.array([r.subreddit for r in records], TEXT))
    created = _times([r.created_utc for r in records])
    days = created.cast(pa.timestamp("us")).cast(pa.date32(), safe=False)
    flairs = pa.array([None if r.link_id else _flair(r) for r in records], TEXT)
    by_moderator = pa.array([r.distinguished == "moderator" for r in records], BOOL)
    columns = {
        "id": ids,
        "kind": pc.if_else(is_post, "post", "comment"),
        "parent_id": pc.if_else(is_post, None, parents),
        "thread_id": threads,
        # A user's own page is a subreddit named after them.
        "subreddit": pc.if_else(pc.starts_with(subreddits, "u_"), "u_[user]", subreddits),
        "created_at": created,
        "text": pa.array([_text(r) for r in records], TEXT),
        "month": pc.utf8_slice_codeunits(days.cast(TEXT), 0, 7),
        "flair": flairs,
        "score": pa.array([r.score for r in records], LONG),
        "speaker_key": _speaker_keys(threads, authors),
        "is_submitter": pc.or_kleene(is_post, pa.array([r.is_submitter for r in records], BOOL)),
        "is_bot": pc.or_(by_moderator, _is_bot(authors, bots)),
        "retrieved_at": _times([_fetched(r) for r in records]),
    }
    return pa.table(columns, schema=DUMPS.schema)


def _cleaned(text: str) -> str:
    """Unescape once, and mask usernames. An ampersand that starts no entity, as in a URL, is left alone."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "/" in text:
        text = _USER.sub("/[user]", text)
    return text


def _text(record: DumpRecord) -> str | None:
    if record.second_fetch and record.second_fetch.was_deleted_later:
        return None
    if record.link_id:
        return _cleaned(record.body) if record.body and record.body not in _PLACEHOLDERS else None
    if record.selftext in _PLACEHOLDERS or record.title in _PLACEHOLDERS:
        return None
    return _cleaned(f"{record.title}\n\n{record.selftext or ''}".strip()) or None


def _flair(post: DumpRecord) -> str | None:
    return _cleaned(post.link_flair_text or post.link_flair_css_class or "").strip().lower() or None


def _fetched(record: DumpRecord) -> float | None:
    again = record.second_fetch and record.second_fetch.retrieved_2nd_on
    fetched = again or record.retrieved_on or record.retrieved_utc
    return fetched or (record.edited if type(record.edited) is float else None) or None


def _has_prefix(ids: pa.Array) -> pa.Array:
    return pc.or_(pc.starts_with(ids, "t1_"), pc.starts_with(ids, "t3_"))


def _bare(ids: pa.Array) -> pa.Array:
    return pc.if_else(_has_prefix(ids), pc.binary_replace_slice(ids, 0, 3, ""), ids)


def _parents(parents: pa.Array, threads: pa.Array) -> pa.Array:
    """No parent means the post. A bare one is a comment, unless it is the post's own id."""
    parents = pc.coalesce(parents, threads)
    prefixes = pc.if_else(_has_prefix(parents), "", pc.if_else(pc.equal(parents, threads), "t3_", "t1_"))
    return pc.binary_join_element_wise(prefixes, parents, "")


def _times(seconds: list) -> pa.Array:
    return pc.multiply(pa.array(seconds, FLOAT), 1e6).cast(LONG, safe=False).cast(TIME)


def _speaker_keys(threads: pa.Array, authors: pa.Array) -> pa.Array:
    """Salted by thread, so that nobody can be followed from one to the next."""
    salted = pc.binary_join_element_wise(threads, authors, " ").cast(pa.binary())
    return pa.array([name and xxh32_hexdigest(name) for name in salted.to_numpy(False)], TEXT)


def _is_bot(authors: pa.Array, bots: tuple[str, ...]) -> pa.Array:
    named = pc.is_in(pc.ascii_lower(authors), pa.array(bots, TEXT))
    likely = pc.and_not(
        pc.match_substring_regex(authors, _BOT_NAME), pc.match_substring_regex(authors, _HUMAN_NAME)
    )
    return pc.or_(named, likely.fill_null(False))
