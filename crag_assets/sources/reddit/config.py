"""Settings for reading dumps and for turning threads into dialogues."""

import re
from datetime import date
from itertools import pairwise
from typing import Self

from pydantic import Field, field_validator, model_validator

from crag_assets.config import Config

_FILM_SUBREDDITS = ("bestofnetflix", "movies", "moviesuggestions", "netflixbestof", "truefilm")
_WORKS = "(movies|films|shows|documentaries|comedies|thrillers|books|novels|games)"
_WORK = "(movie|film|show|series|documentary|comedy|thriller|book|novel|game|something|anything)"
_REQUEST_WORDING = "|".join(
    (
        r"\[request|\brequesting\b|\b(looking|searching) for\b|\bin search of\b|\bany ideas\b",
        r"\bwhat (should|to|do) (i |we )?(watch|read|play)\b",
        rf"\bi (want|need) (an? |some )?(\w+ )?({_WORK}|{_WORKS})\b",
        r"\b(recommend|suggest|give|help) (me|us)\b|\b(please|you|anyone|someone) (recommend|suggest)\b",
        r"\b(any|some|need|want|for|your) (\w+ ){0,3}(recommendations?|suggestions?|recs)\b",
        # The rest count in the title only, because reviews use these words too.
        r"^(recommend|suggest|need|any|similar to|what are (some|the best))\b",
        r"^.*\b(recommendations|suggestions|recs)\b",
        rf"^.*\b({_WORK}|{_WORKS}) (like|similar|where)\b|^.*\b{_WORKS} ?(\?|about\b|with\b|set in\b|that\b)",
        rf"^(what|which|good|best)\b.*\b{_WORKS}\b",
    )
)


class DumpConfig(Config):
    """Which lines of a dump are kept. Changing any of these reads every dump again."""

    subreddits: tuple[str, ...] = _FILM_SUBREDDITS
    """Subreddits to keep, in any case, with or without `r/`. An empty list keeps all."""
    bots: tuple[str, ...] = ()
    """Accounts to treat as bots, besides AutoModerator and names that end in `bot`."""
    max_bad_share: float = Field(0.01, ge=0, le=1)
    """Share of the examined lines that may be unreadable or too long. A short file counts as 1,000 lines."""
    max_line_bytes: int = Field(4 << 20, ge=1024, le=256 << 20)
    """A longer line is skipped and counted. Reddit's own limits keep real lines far shorter."""

    @field_validator("subreddits", "bots")
    @classmethod
    def _bare_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        bare = {re.sub(r"^/?[ru]/|/$", "", name.strip().lower()) for name in names}
        for name in sorted(bare):
            if not re.fullmatch(r"[a-z0-9_.:-]{1,64}", name):
                raise ValueError(f'{name!r} is not a name on Reddit; list them like ["movies", "TrueFilm"]')
        return tuple(sorted(bare))


class ThreadConfig(Config):
    """Which threads become dialogues, and how they are split. Patterns are RE2 and ignore case."""

    request_flair: str = r"request|looking for|seeking|\b(suggest|recommend) me\b"
    """A post whose flair matches is a request."""
    other_flair: str = r"\bsuggest(ing)?\b|recommending|review|news|trailer|poster|article|announce|\bmeta\b"
    """Failing that, a post whose flair matches this is not one."""
    request_wording: str = _REQUEST_WORDING
    """Any other post is a request if its text matches. The title is the first line; `.` takes every post."""
    max_depth: int = Field(200, ge=1)
    """A thread with a longer chain of replies is skipped and counted."""
    validation_from: date | None = None
    """Threads posted before this day (UTC) are training data. By default, the last month but one."""
    test_from: date | None = None
    """Threads posted on or after this day (UTC) are test data. By default, the last month."""
    test_until: date | None = None
    """The first day (UTC) after the test period: 2023-01-01 ends it with December. Later posts, comments and edits
    are left out, so that newer dumps move no figure. By default the data has no end."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        given = [name for name in ("validation_from", "test_from", "test_until") if getattr(self, name)]
        for earlier, later in pairwise(given):
            if getattr(self, earlier) >= getattr(self, later):
                raise ValueError(f"{earlier} must be earlier than {later}")
        return self
