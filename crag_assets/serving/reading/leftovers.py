"""Reads the words that no cue covers. They may be an unknown title, or a wish that the catalogue cannot check."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from crag_assets.linking.english import SMALL_WORDS
from crag_assets.serving.reading.classifier import (
    CLASS_OF,
    FILLERS,
    STOPS,
    WISH,
    classify,
    clause_features,
    known_words,
)
from crag_assets.serving.reading.clauses import BEFORE_TITLE, DEGREES, SELF, Clauses
from crag_assets.serving.reading.reading import Notes, Phrase
from crag_assets.sources.spelling import word_set

_DEMAND = re.compile(r"\b(?:where|in which|(?:has|have|needs?) to|must)\b")
_OF_AN_ITEM = re.compile(r"(?:loved|liked|hated|enjoyed|watched|saw|(?:thing|more) like)$")
_LONGEST_BARE_TITLE = 3
_BEFORE_TOPIC = word_set("about with has featuring starring by in on involving something anything but")


class LeftoverReader:
    """Reads one message, and adds what it finds to the `notes`."""

    def __init__(self, clauses: Clauses, notes: Notes) -> None:
        self._clauses, self._notes = clauses, notes
        self._words, self._cues, self._lexicon = clauses.words, clauses.cues, clauses.lexicon
        self._used = {at for cue in self._cues for at in range(cue.first, cue.stop)}

    def read(self, is_all: bool) -> None:
        """Note unknown titles and unchecked wishes. `is_all` says that nothing of a short message was understood."""
        demands = [*self._demands()]
        self._notes.unchecked += [self._words.quoted(each.start, each.stop) for each in demands]
        for typed, places in self.phrases():
            if any(places.start in each for each in demands):
                continue
            at, words = self._clauses.place_of[places.start], self._words
            marked = [*self._clauses.marked[:at], WISH, *self._clauses.marked[at + len(places) :]]
            stance = classify("wish", clause_features(marked, at))
            before = next((word for word in reversed(marked[max(at - 3, 0) : at]) if word not in FILLERS), "")
            after = marked[at + 1] if at + 1 < len(marked) else ""
            is_name = any(map(words.is_name, places)) or not all(
                self._lexicon.is_word(words.plain[each]) for each in places
            )
            is_judged = CLASS_OF.get(after) in ("WAS", "IS") and words.is_capitalised(places.start)
            if (is_name and before in BEFORE_TITLE) or (is_judged and (is_name or is_all)):
                self._notes.unknown_titles.append(typed)
            elif phrase := self._judged_phrase(at):
                self._notes.unknown_titles.append(phrase)
            elif stance not in ("none", "lift") and (
                is_all
                or is_name
                or (stance == "refuse" and (CLASS_OF.get(before) or before in DEGREES | {"any", "of"}))
                or before in _BEFORE_TOPIC
                or after == WISH
                or after in FILLERS - {"a", "an", "the"}
            ):
                self._notes.unchecked.append(typed)
                if stance in ("refuse", "hate"):
                    self._notes.phrases.append(
                        Phrase(*words.span(places.start, places.stop), None, (), False)
                    )

    def hints(self) -> list[Phrase]:
        """The uncommon words that name no title, genre, person, period or audience."""
        words, named = self._words, (cue for cue in self._cues if cue.meaning.kind != "unchecked")
        used = {at for cue in named for at in range(cue.first, cue.stop)}
        telling = (
            at for at, word in enumerate(words.typed) if at not in used and self._lexicon.is_telling(word)
        )
        return [Phrase(*words.span(at, at + 1), None, (words.typed[at],), True) for at in telling]

    def phrases(self) -> Iterator[tuple[str, range]]:
        """Each run of leftover words, as it was typed and by its places."""
        for places in self._runs():
            if all(at in self._clauses.place_of for at in places):
                yield self._words.quoted(places.start, places.stop), places

    def _judged_phrase(self, at: int) -> str | None:
        """The few words that end a clause such as "i loved knives out". A title need have no capitals."""
        lead, rest = (
            " ".join(self._clauses.marked[max(at - 2, 0) : at]),
            self._clauses.marked[at : at + _LONGEST_BARE_TITLE + 1],
        )
        rest = list(takewhile(lambda word: word not in STOPS and word not in ("and", "but"), rest))
        if _OF_AN_ITEM.search(lead) and 1 < len(rest) <= _LONGEST_BARE_TITLE and all(map(str.islower, rest)):
            return self._words.quoted(self._clauses.word_at[at], self._clauses.word_at[at] + len(rest))
        return None

    def _demands(self) -> Iterator[range]:
        """Clauses that set a condition and hold no cue: "where nobody dies", "the dog has to live"."""
        plain, used = self._words.plain, self._used
        stops = [at for at, word in enumerate(plain) if word in STOPS or word in ("and", "but") or at in used]
        for before, stop in pairwise([-1, *stops, len(plain)]):
            clause = plain[before + 1 : stop]
            found = _DEMAND.search(" ".join(clause))
            is_own = not SELF.isdisjoint(clause) or any(CLASS_OF.get(word) == "NOT" for word in clause[:2])
            if found and found.end() < len(found.string) and stop not in used and not is_own:
                yield range(before + 1, stop)

    def _runs(self) -> Iterator[range]:
        """Names, and runs of telling words, that no cue accounts for."""
        words, used = self._words, self._used

        def counts(at: int) -> bool:
            return (
                at < len(words.plain)
                and at not in used
                and (words.is_name(at) or self._lexicon.is_telling(words.plain[at]))
            )

        at = 0
        while at < len(words.plain):
            stop = at
            while counts(stop) or (
                stop > at and words.is_name(at) and self._bridges(stop) and counts(stop + 1)
            ):
                stop += 1
            stop += stop > at and words.is_name(at) and self._numbers_a_sequel(stop)
            if not known_words().issuperset(words.plain[at:stop]) or stop - at > 1:
                # The run may have opened with a common word: "about time travel", "Little Miss Muffet was…".
                is_cut = (
                    at > 0
                    and at - 1 not in used
                    and words.plain[at - 1].isalpha()
                    and words.plain[at - 1] not in FILLERS
                    and (
                        words.plain[max(at - 2, 0) : at - 1] == ["about"]
                        or (at == 1 and words.is_name(1) and words.plain[0] not in CLASS_OF and stop - at > 2)
                    )
                )
                yield range(at - is_cut, stop)
            at = stop + 1

    def _numbers_a_sequel(self, at: int) -> bool:
        return bool(
            re.fullmatch(r"[2-9](?: (?:\W|and|but|was|is))?", " ".join(self._words.typed[at : at + 2]))
        )

    def _bridges(self, at: int) -> bool:
        return (
            at + 1 < len(self._words.plain)
            and self._words.plain[at] in (SMALL_WORDS | {"at"}) - {"and", "or", "with", "by"}
            and self._words.is_name(at + 1)
        )
