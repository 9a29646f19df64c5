"""The genres and period that a dialogue asks for, and which of its words an item matches."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from crag_assets.dialogue.query import Retriever, Utterance
from crag_assets.retrievers.ranker.wishes import Period, Wishes
from crag_assets.retrievers.ranker.words import NOT, phrase, terms
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.items import Item

_FIELDS = {"people": "is credited", "plots": "in its description", "title_words": "in its title"}
_WORDS_A_FIELD = 3


class Genres:
    """The catalogue's genres, whichever retriever answers."""

    def __init__(self, artefacts: Artefacts) -> None:
        self.items: dict[str, list[str]] = defaultdict(list)
        """The ids of each genre's items."""
        ids = [*artefacts.titles]
        for item_id, genres in zip(ids, artefacts.items.column("genres", ids), strict=True):
            for genre in genres or ():
                self.items[genre].append(item_id)
        self._names = list(self.items)
        self._wishes = Wishes(self._names, 0)

    def read(self, found: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those that these terms ask for, and those that they refuse."""
        wanted, _, refused = self._wishes.genres(found)
        return [self._names[at] for at in sorted(wanted)], [self._names[at] for at in sorted(refused)]

    def cue(self, genre: str, found: Sequence[str]) -> str:
        """The words of the shortest run of these terms that asks for a genre, which all of them do."""
        found = [term for term in found if not term.startswith(NOT)]
        places = range(len(found) + 1)
        end = bisect_left(places, True, key=lambda end: genre in self.read(found[:end])[0])
        start = bisect_left(places, True, key=lambda start: genre not in self.read(found[start:end])[0]) - 1
        return " ".join(dict.fromkeys(" ".join(found[start:end]).split()))


class Wish:
    """Only the ranker matches words, so with other retrievers only refusals count."""

    def __init__(
        self, requests: Sequence[Utterance], artefacts: Artefacts, genres: Genres, retriever: Retriever
    ) -> None:
        self._content = getattr(retriever, "content", None)
        self._text = "\n".join(said.text for said in requests)
        self._terms: dict[str, None] = {}
        self._cues: dict[str, str] = {}
        """For each wanted genre, the words that ask for it."""
        self._period: Period | None = None
        self.refused: list[str] = []
        for said in requests:
            found = terms(said.text, [artefacts.items[item_id].title for item_id in said.item_ids])
            wanted, refused = genres.read(found)
            self.refused = [*dict.fromkeys(each for each in (*self.refused, *refused) if each not in wanted)]
            if self._content:
                self._terms |= dict.fromkeys(term for term in found if not term.startswith(NOT))
                self._period = self._content.wishes.period(found) or self._period
                self._cues |= {genre: genres.cue(genre, found) for genre in wanted}
            self._cues = {genre: cue for genre, cue in self._cues.items() if genre not in refused}

    @property
    def wanted(self) -> list[str]:
        return [*self._cues, *([_span(self._period)] if self._period else [])]

    def matches(self, item: Item) -> Iterator[tuple[list[str], str]]:
        """Words of the request that speak for the item, and a reason that says how."""
        for genre, cue in self._cues.items():
            if genre in item.genres:
                words = self._as_typed(cue)
                yield [words], f"{genre}, " + ("as asked" if cue == phrase(genre) else f"for “{words}”")
        if self._period and item.year and self._period[0] <= item.year <= self._period[1]:
            yield [], "of the period asked for"
        if self._content and self._columns:
            row = self._content.row_of[item.item_id]
            for field, place in _FIELDS.items():
                texts = getattr(self._content, field)
                cells = slice(texts.indptr[row], texts.indptr[row + 1])
                weights = dict(zip(texts.indices[cells].tolist(), texts.data[cells].tolist(), strict=True))
                shared = sorted(filter(weights.get, self._columns), key=lambda column: -weights[column])
                if typed := [self._as_typed(self._columns[column]) for column in shared[:_WORDS_A_FIELD]]:
                    yield typed, f"{', '.join(f'“{each}”' for each in typed)} {place}"

    @cached_property
    def _columns(self) -> dict[int, str]:
        column_of = self._content.column_of if self._content else {}
        return {column_of[term]: term for term in self._terms if term in column_of}

    def _as_typed(self, term: str) -> str:
        """Terms are in lower case and in the singular."""
        words = (re.sub("y$", "(?:y|ie)", re.escape(word)) + "(?:['’]?s)?" for word in term.split())
        typed = re.search(r"\b" + r"\W{1,3}".join(words) + r"\b", self._text, re.IGNORECASE)
        return " ".join(typed[0].split()) if typed else term


def _span(period: Period) -> str:
    first, last = period
    if first == last:
        return str(first)
    return f"up to {last}" if first == 0 else f"{first} or later" if last == 9999 else f"{first} to {last}"
