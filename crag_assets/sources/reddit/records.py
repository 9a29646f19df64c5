"""One line of a dump, parsed to fixed types.

msgspec takes no more CPU than Arrow's or DuckDB's parser, and Arrow's refuses a field such as `edited`, whose type
changes from line to line.
"""

import json
from typing import Annotated, Any

import msgspec
import numpy as np

Seconds = Annotated[float, msgspec.Meta(ge=0, lt=1e10)]
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=64)]


class SecondFetch(msgspec.Struct, gc=False):
    """What Arctic Shift saw when it looked again. It keeps the text of the first fetch."""

    retrieved_2nd_on: Seconds | None = None
    was_deleted_later: bool | None = None


class DumpRecord(msgspec.Struct, gc=False, kw_only=True):
    """The fields that we use of a post or a comment (which has a `link_id`). The rest are skipped.

    They are in the order of the dumps' keys, in which msgspec finds them soonest.
    """

    author: str | None = None
    body: str | None = None
    created_utc: Seconds
    distinguished: str | None = None
    edited: Seconds | bool | None = None
    id: Id
    is_submitter: bool | None = None
    link_flair_css_class: str | None = None
    link_flair_text: str | None = None
    link_id: Id | None = None
    parent_id: Id | None = None
    retrieved_on: Seconds | None = None
    retrieved_utc: Seconds | None = None
    score: Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)] | None = None
    selftext: str | None = None
    subreddit: str | None = None
    title: str | None = None
    second_fetch: SecondFetch | None = msgspec.field(default=None, name="_meta")


_DECODER = msgspec.json.Decoder(DumpRecord, strict=False)
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


def parse_clean(lines: bytes | bytearray) -> list[DumpRecord] | None:
    """All the lines at once, or None if any of them needs a closer look."""
    try:
        records = _DECODER.decode_lines(lines)
    except _UNREADABLE:
        return None
    return records if _are_placed(records) else None


def repair(line: bytes | bytearray) -> DumpRecord | None:
    """Read a line with NULs around it, a byte-order mark, broken characters, numeric ids, NaN or blanks."""
    try:
        text = line.strip(b"\0\r").decode("utf-8-sig", "replace")
        fields = json.loads(text, strict=False, parse_constant=lambda _: None)
        if not isinstance(fields, dict):
            return None
        fields = {name: _mended(name, value) for name, value in fields.items()}
        if str(fields.get("parent_id")).startswith("t3_"):
            fields["link_id"] = fields["parent_id"]
        record = msgspec.convert(fields, DumpRecord, strict=False)
    except _UNREADABLE:
        return None
    return record if _are_placed([record]) else None


def _are_placed(records: list[DumpRecord]) -> bool:
    """Whether each is a post, or a comment that names its thread."""
    return not any(r.link_id is None and r.title is None for r in records)


def _mended(name: str, value: Any) -> Any:
    if isinstance(value, str):
        # The round trip turns half of a surrogate pair, which UTF-8 cannot hold, into U+FFFD.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace") or None
    if type(value) is int and name in ("id", "link_id", "parent_id"):
        return ("t1_" if name == "parent_id" else "") + np.base_repr(value, 36).lower()
    return value
