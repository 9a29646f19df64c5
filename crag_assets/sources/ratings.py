"""Which column of a table is the rating, what its scale is, and so which rows are likes."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.headers import (
    FACT,
    ID,
    OF_THE_CROWD,
    ORDER,
    RATING,
    TIME,
    VAGUE,
    has_word,
    header_key,
)
from crag_assets.sources.sheet import Sheet

RATING_NAMES = (
    "your_rating you_rated my_rating my_score user_rating user_score stars star_rating score book_rating "
    "overall liked is_liked is_recommended voted_up"
)
_LIKE_FROM = {1: 1.0, 5: 3.5, 10: 7.0}
"""By the top of the scale."""
_EXPORT_SCALES = {
    ("const", "yourrating"): 10,
    ("letterboxduri",): 5,
    ("bookid", "myrating", "exclusiveshelf"): 5,
    ("isbnuid", "starrating"): 5,
}
"""IMDb, Letterboxd, Goodreads and StoryGraph, by the headers that mark their exports."""
_STRAY_SHARE = 0.25
"""On a true scale of 10, far more ratings than this are above 5."""
_FEW = 10
"""So few ratings may miss the top of their scale by chance."""
_AMOUNTS = frozenset({"likes", "votes", "num", "number", "total"})
"""Under these, small numbers may still be one person's rating."""
_PILED_UP = 0.4
"""More of a column of quantities than this are the lowest one. Far fewer ratings are."""
_AS_NUMBERS = {
    r"(?i)^(liked?|(thumbs?.?)?up(vote)?|positive|recommended|y|👍)$": "1",
    r"(?i)^(disliked?|(thumbs?.?)?down(vote)?|negative|not.recommended|n|👎)$": "0",
    r"(?i)^([\d.,]+) ?(stars?|★)$": r"\1",
}
_VERDICT = (
    r"(?i)^(dislike|thumbs?.?down|down(vote)?$|negative|hate|(bad|poor|awful|terrible|n)$|not.interested|★|⭐|👎"
    r"|[\d.,]+ ?(/ ?(5|10)$|stars?|out of))"
)
"""Text that rates an item, and not always well."""


class Likes(NamedTuple):
    liked: pa.Array
    """Null for a row that is unrated."""
    threshold: float | None
    described: str


def export_scale(sheet: Sheet) -> int | None:
    headers = set(map(header_key, (*sheet.headers.values(), *sheet.unread)))
    return next((scale for marks, scale in _EXPORT_SCALES.items() if headers.issuperset(marks)), None)


def find_likes(sheet: Sheet, threshold: float | None) -> Likes:
    known_scale = export_scale(sheet)
    if not known_scale:
        sheet.refuse_ambiguous("rating", _is_another_rating if "rating" in sheet else _could_be_rating)
    ratings, stated_scale = _ratings(sheet)
    if ratings.null_count == len(ratings):
        if "rating" in sheet and not known_scale:
            raise CragError(
                f"{sheet.source}: the column {sheet.headers['rating']} is empty. Fill it in, or count every row "
                'as a like with data.interaction_columns.rating = "".'
            )
        if threshold is not None:
            raise CragError(
                f"{sheet.source} has no ratings for data.min_rating. Name them in data.interaction_columns.rating."
            )
        return Likes(pa.repeat(True, len(sheet)), None, "no ratings, so every row is a like")
    if known_scale:  # Goodreads writes 0 for a book that is not rated.
        ratings = pc.if_else(pc.equal(ratings, 0), None, ratings)
    if threshold is None:
        scale = known_scale or stated_scale or _scale(ratings.drop_null())
        _check_scale(sheet, ratings, scale, is_known=bool(known_scale or stated_scale))
        threshold = _LIKE_FROM[scale]
        described = f"ratings out of {scale}, a like from {threshold:g}"
    else:
        described = (
            f"ratings up to {pc.max(ratings).as_py() or 0:g}, a like from {threshold:g} (data.min_rating)"
        )
    return Likes(pc.greater_equal(ratings, threshold), threshold, described)


def _ratings(sheet: Sheet) -> tuple[pa.Array, int | None]:
    """From numbers, `4 stars` or `like`; with the top of the scale if every cell states it, as `4/5` does."""
    with suppress(CragError):
        return sheet.numbers("rating"), None
    text, stated = sheet.text("rating"), None
    for top in (5, 10):
        ending = rf"(?i) ?(/|out of) ?{top}( stars)?$"
        if pc.all(pc.match_substring_regex(text, ending)).as_py():
            text, stated = pc.replace_substring_regex(text, ending, ""), top
    for pattern, number in _AS_NUMBERS.items():
        text = pc.replace_substring_regex(text, pattern, number)
    return replace(sheet, columns={"rating": text}).numbers("rating"), stated


def _scale(ratings: pa.Array) -> int:
    """The smallest usual scale that holds all but a few strays; failing that, the largest."""
    fits = (top for top in _LIKE_FROM if pc.greater(ratings, top).true_count <= _STRAY_SHARE * len(ratings))
    return next(fits, max(_LIKE_FROM))


def _check_scale(sheet: Sheet, ratings: pa.Array, scale: int, is_known: bool) -> None:
    # Some data sets write -1 for a dislike, or for no rating.
    strays = pc.or_(pc.greater(ratings, scale), pc.less(ratings, -1))
    if not is_known and (fault := _unusual(sheet, ratings, strays, scale)):
        raise CragError(
            f"{sheet.source}: the column {sheet.headers['rating']} is on no usual scale: {fault}. "
            "Set data.min_rating to the lowest rating that is a like, or count every row as a like with "
            'data.interaction_columns.rating = "".'
        )
    cure = "Correct it, or set data.min_rating to the lowest rating that is a like."
    sheet.refuse("rating", strays, f"is off the scale of the other ratings, which ends at {scale}. {cure}")


def _unusual(sheet: Sheet, ratings: pa.Array, strays: pa.Array, scale: int) -> str | None:
    count = len(ratings) - ratings.null_count
    low, top = (bound.as_py() for bound in pc.min_max(ratings).values())
    if scale == 1:
        falls_short = pc.not_equal(ratings, pc.round(ratings)).true_count > 0
    else:
        falls_short = top <= 0.8 * scale and low < _LIKE_FROM[scale] and (count >= _FEW or low <= 0)
    if falls_short or strays.true_count > _STRAY_SHARE * count:
        return f"it runs from {low:g} to {top:g}"
    if scale == 10 and "user_id" in sheet:
        rated = pa.table({"user": sheet.text("user_id"), "rating": ratings}).filter(pc.greater(ratings, 0))
        users = rated.group_by("user").aggregate([("rating", "max"), ("rating", "count")])
        tops = users["rating_max"].filter(pc.greater_equal(users["rating_count"], _FEW)).combine_chunks()
        if pc.less_equal(tops, 5).true_count > _STRAY_SHARE * len(tops):
            return "some users rate out of 5 and others out of 10"
    return None


def _could_be_rating(sheet: Sheet, header: str) -> bool:
    if has_word(header, ID, OF_THE_CROWD - _AMOUNTS) or (
        sheet.holds_times(header) and not _are_small(sheet, header)
    ):
        return False
    values, numbers = sheet.distinct(header), sheet.distinct_numbers(header)
    is_small = _are_small(sheet, header)
    are_few_words = not numbers and 0 < len(values) <= 12
    if has_word(header, RATING):
        return is_small if has_word(header, _AMOUNTS) else bool(numbers) or are_few_words
    if has_word(header, (FACT | ORDER | TIME | {"is", "has"}) - VAGUE - {"review"}):
        return False
    if are_few_words:
        return bool(pc.match_substring_regex(values, _VERDICT).true_count)
    if has_word(header, VAGUE):
        return is_small and _spreads_like_ratings(sheet, header)
    repeats = len(values) < len(sheet)
    is_percent = repeats and len(numbers) > 1 and min(numbers) >= 0 and max(numbers) <= 100
    return is_percent or (is_small and (repeats or bool(header_key(header))))


def _spreads_like_ratings(sheet: Sheet, header: str) -> bool:
    """In whole or half steps, and either for and against, or not piled up at the lowest as quantities are."""
    numbers = sheet.distinct_numbers(header)
    if any(number % 0.5 for number in numbers):
        return False
    cells = sheet.cells(header).drop_null()
    lowest = pc.match_substring_regex(cells, rf"^{min(numbers):g}([.,]0+)?$").true_count
    return sorted(numbers) in ([0, 1], [-1, 1]) or lowest < _PILED_UP * len(cells)


def _are_small(sheet: Sheet, header: str) -> bool:
    """Whether a column's numbers could be ratings: mostly up to 10, or round ones up to 100."""
    numbers = sheet.distinct_numbers(header)
    fitting = sum(abs(number) <= 10 or (number <= 100 and number % 5 == 0) for number in numbers)
    return len(numbers) > 1 and fitting >= 0.7 * len(numbers)


def _is_another_rating(sheet: Sheet, header: str) -> bool:
    word = frozenset({"rating"})
    is_usual = header_key(header) in map(header_key, RATING_NAMES.split())
    is_likelier = has_word(header, word) and (
        not has_word(sheet.headers["rating"], word)
        or has_word(header, frozenset({"my", "own", "personal", "user"}))
    )
    return (
        (is_usual or (is_likelier and not has_word(header, OF_THE_CROWD, TIME, ID)))
        and bool(sheet.distinct_numbers(header))
        and not sheet.cells(header).equals(sheet.text("rating"))
    )
