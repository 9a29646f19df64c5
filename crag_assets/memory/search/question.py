"""A question, with who and when taken out of it."""

from __future__ import annotations

from datetime import UTC, date, datetime
from typing import NamedTuple

from crag_assets.memory.search import cues
from crag_assets.memory.search.dates import Period, take_dates
from crag_assets.memory.search.index import MemoryIndex
from crag_assets.memory.search.relative_dates import take_relative_dates
from crag_assets.retrievers.vectors import Vectors

_RELATIVE_WEIGHT = 2


class ParsedQuestion(NamedTuple):
    text: str
    """For the embedding model."""
    words: str
    """With its calendar dates, which a memory may spell out."""
    names: list[str]
    periods: list[Period]
    """The days that it asks about."""
    timeliness: Vectors | None
    """For each memory, how nearly it was said on those days. None if that is beside the point."""
    time_weight: float = 1
    """A calendar date may be only a detail that a memory spells out, but "yesterday" is what the question is about."""

    @classmethod
    def of(cls, question: str, index: MemoryIndex, now: datetime | None) -> ParsedQuestion:
        # People seldom say their own name, so one who does, like Mark or Support, has an ordinary word for it.
        speakers = index.speakers
        words, names = speakers.in_first_person(
            question, lambda name: index.says(speakers.called([name]), name)
        )
        text, periods = take_dates(words, sorted(index.years))
        if periods:
            timeliness = index.timeliness(periods)
            if timeliness.any():
                return cls(text, words, names, periods, timeliness)
            return cls(words, words, names, periods, None)  # only the date's words can find it
        today = _today(index, now)
        text, periods = take_relative_dates(words, today)
        # "What shall I cook today?" is not about what was said today.
        past = [one for one in periods if one[1] < today or cues.ASKS_PAST.search(words)]
        return cls(text, text, names, periods, index.timeliness(past) if past else None, _RELATIVE_WEIGHT)


def _today(index: MemoryIndex, now: datetime | None) -> date:
    """By default in the time zone of the last memory, as a memory's day is counted in its own."""
    last = index.documents[-1].time
    return (now or datetime.now(last.tzinfo if last else UTC)).date()
