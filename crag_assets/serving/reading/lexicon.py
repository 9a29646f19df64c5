"""The words by which a request can name a catalogue's genres and people, however it spells them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from crag_assets.linking.english import UNLISTED
from crag_assets.retrievers.ranker.words import singular
from crag_assets.serving.facets import Facets
from crag_assets.serving.reading.classifier import WORDS, known_words
from crag_assets.serving.reading.numbers import DIGITS
from crag_assets.sources.spelling import word_set, words_of

LONGEST_PHRASE = 4
_COMMON = 8.6
_UNCOMMON = 11.8
"""Rarities of words, as the linker counts them: about those of "minutes" and of "nolan"."""
_WELL_KNOWN_CREDITS = 3
_PARTICLES = word_set("de del di da van von le la du")


class Meaning(NamedTuple):
    """What a phrase stands for.

    A `narrower` phrase is a kind of a genre, a `blend` names two genres, and a `part` names a whole part of the
    request. The catalogue cannot check one that is `unchecked`.
    """

    kind: Literal[
        "genre", "narrower", "blend", "violence", "person", "period", "audience", "part", "unchecked", "title"
    ]
    value: Any = None


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


def _key(words: Sequence[str]) -> str:
    return " ".join(singular(DIGITS.get(word, word)) for word in words)


class Lexicon:
    def __init__(self, facets: Facets, rarities: Mapping[str, float]) -> None:
        self.facets, self._rarities = facets, rarities
        own = defaultdict(list)
        for name in facets.genres:
            own[_key(words_of(name))].append(name)
        phrases, meanings = WORDS["phrases"], dict[str, Meaning]()

        def add(text: str, meaning: Meaning) -> None:
            meanings.update({_key(each.split()): meaning for each in _listed(text)})

        meanings |= {key: Meaning("genre", tuple(names)) for key, names in own.items()}
        for genre in WORDS["genres"]:
            spellings = _listed(genre["names"])
            names = tuple(name for each in spellings for name in own.get(_key(each.split()), ()))
            add(genre.get("narrower", ""), Meaning("narrower", names))
            add(f"{genre['names']},{genre.get('same', '')}", Meaning("genre", names))
        for text, parts in phrases["blends"].items():
            add(text, Meaning("blend", [meanings[part].value for part in parts.split()]))
        violent = (name for genre in _listed(phrases["violent_genres"]) for name in meanings[genre].value)
        add(phrases["violence"], Meaning("violence", tuple(violent)))
        # A catalogue's own genre, such as "anime", is more exact than the one that it is a kind of.
        meanings |= {
            key: Meaning("genre", tuple(names)) for key, names in own.items() if meanings[key].kind != "genre"
        }
        add(phrases["unchecked"], Meaning("unchecked"))
        for audience in ("child", "teen", "adult"):
            add(phrases[audience], Meaning("audience", audience))
        for part in ("period", "genre", "person"):
            add(phrases[part], Meaning("part", part))
        self._meanings = meanings
        self._openers = {key.split()[0] for key in meanings if key}

    def phrase(self, words: Sequence[str]) -> tuple[int, Meaning] | None:
        """The longest phrase with which these words start: its length and its meaning."""
        if singular(words[0]) in self._openers:
            for length in range(min(len(words), LONGEST_PHRASE), 0, -1):
                if meaning := self._meanings.get(_key(words[:length])):
                    return length, meaning
        return None

    def genres(self, name: str) -> tuple[str, ...]:
        """The catalogue's genres that go by this name."""
        key = _key([*map(self.corrected, words_of(name))])
        meaning = self._meanings.get(key, Meaning("unchecked"))
        own = tuple(each for each in self.facets.genres if each.casefold() == name.casefold())
        return meaning.value if meaning.kind in ("genre", "narrower") else own

    def person(self, words: Sequence[str], is_name: bool) -> tuple[int, str] | None:
        """The length and the person of a full name that opens these words. With `is_name`, typos are allowed."""
        names = self._names
        for length in range(min(len(words), LONGEST_PHRASE), 1, -1):
            written = " ".join(words[:length])
            name = names.get(written) or names.get(written.removesuffix("s"))
            if name and not known_words().issuperset(words[:length]):
                return length, name
        pair = [word for word in words[:2] if word.isalpha() and singular(word) not in self._meanings]
        if (
            len(pair) == 2
            and known_words().isdisjoint(pair)
            and (is_name or not all(map(self.is_word, pair)))
        ):
            near = [key for word in pair for key in self._bearers.get(word, ())]
            written = " ".join(pair)
            if best := process.extractOne(
                written, near, scorer=OSA.distance, score_cutoff=1 + (len(written) > 11)
            ):
                return 2, names[best[0]]
        return None

    def surname(self, word: str, is_credited: bool) -> str | None:
        """The best-known person of this surname.

        Unless the sentence credits somebody, as with "by", the word must be unusual and the person well known.
        """
        if word in known_words() or not (is_credited or self.is_unusual(word)):
            return None
        for spelling in (word, word.removesuffix("s")):
            bearers = [
                self._names[key] for key in self._bearers.get(spelling, ()) if key.endswith(f" {spelling}")
            ]
            if bearers:
                best = max(bearers, key=lambda name: len(self.facets.people[name]))
                return best if is_credited or len(self.facets.people[best]) >= _WELL_KNOWN_CREDITS else None
        return None

    def corrected(self, word: str) -> str:
        """A word that is neither English nor a name becomes the nearest one that the reader knows."""
        if len(word) < 4 or not word.isalpha() or self.is_word(word) or word in self._bearers:
            return word
        best = process.extractOne(
            word, self._spellings, scorer=OSA.distance, score_cutoff=1 + (len(word) > 7)
        )
        return best[0] if best and best[0][0] == word[0] else word

    def is_word(self, word: str) -> bool:
        return word in self._rarities or singular(word) in self._rarities or word in known_words()

    def is_unusual(self, word: str) -> bool:
        return self._rarities.get(word, UNLISTED) >= _UNCOMMON

    def is_telling(self, word: str) -> bool:
        """Whether it could say something of an item."""
        return word.isalpha() and word not in known_words() and self._rarities.get(word, UNLISTED) > _COMMON

    @cached_property
    def _spellings(self) -> list[str]:
        cues = dict.fromkeys(word for key in self._meanings for word in key.split())
        plurals = (f"{word[:-1]}ies" if word.endswith("y") else f"{word}s" for word in cues)
        return [*cues, *plurals, *DIGITS, *sorted(known_words()), "before", "after", "between", "recent"]

    @cached_property
    def _names(self) -> dict[str, str]:
        """People by their names in lower case. Of two spellings of a name, the one with more credits is kept."""
        people = self.facets.people
        names = {
            " ".join(words_of(name)): name for name in sorted(people, key=lambda name: len(people[name]))
        }
        # "De Niro" and "del Toro" are surnames of two words.
        short = ((key.split()[1:], name) for key, name in names.items())
        return {
            " ".join(rest): name for rest, name in short if len(rest) > 1 and rest[0] in _PARTICLES
        } | names

    @cached_property
    def _bearers(self) -> dict[str, list[str]]:
        bearers = defaultdict(list)
        for key in self._names:
            for word in key.split():
                bearers[word].append(key)
        return dict(bearers)
