"""The phrases by which people name a graph's entities, worked out from the graph alone."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from urllib.parse import unquote

import pandas as pd

from crag_assets.sources.spelling import fold, word_set, words_of

MAX_WORDS = 6
_KINDS = word_set("film films movie movies fiction novel genre")
"""People leave these off, and say "horror" for Horror_film."""
_WELL_KNOWN, _FAMOUS = 5, 100
"""In a large graph, an entity needs so many facts before one word, or one everyday word, is taken to mean it."""
_LARGE = 5_000
_STOP_WORDS, _EVERYDAY_WORDS, _NO_SURNAMES = 150, 1_000, 12_000
"""Each is so many of the commonest words."""
_ADDRESS = re.compile(r"^<?(?:https?://[^/]+/(?:resource/|wiki/|.*[/#])?|db[a-z]*:)|>$")
_ASIDE = re.compile(r"[ _]\(.*\)$|@[a-z-]{2,5}$")


def is_naming(triples: pd.DataFrame) -> pd.Series:
    """Such a triple gives its head a name, as graphs with opaque ids do, and is no edge.

    Where most tails repeat, `label` is a fact instead, such as an album's record label.
    """
    named = triples[triples["relation"].str.contains(r"(?i)(?:^|[/#:.])(?:(?:alt|pref)?label|name|alias)>?$")]
    tails = named.groupby("relation")["tail"].agg(["nunique", "size"])
    return triples["relation"].isin(tails.index[tails["nunique"] > tails["size"] / 2])


@cache
def common_words(count: int = _STOP_WORDS) -> frozenset[str]:
    """The commonest of English."""
    import wordfreq

    return frozenset(map(fold, wordfreq.top_n_list("en", count)))


def entity_phrases(degrees: Mapping[str, int], names: pd.DataFrame) -> dict[str, list[str]]:
    """A phrase that fits several entities goes to the one with the most facts, which `degrees` counts."""
    given = names.groupby("head")["tail"].agg(list).to_dict()
    owners: dict[str, str] = {}
    for entity in sorted(degrees, key=lambda entity: -degrees[entity]):
        for name in given.get(entity, [entity]):
            for words in _wordings(name, degrees[entity] if len(degrees) > _LARGE else _FAMOUS):
                if len(words) <= MAX_WORDS and not all(map(_says_little, words)):
                    owners.setdefault(" ".join(words), entity)
    phrases = defaultdict(list)
    for phrase, entity in owners.items():
        phrases[entity].append(phrase)
    return phrases


def _wordings(name: str, facts: float) -> Iterator[list[str]]:
    if re.search(r"__\d+$", name):  # DBpedia's node for one of a person's occupations
        return
    name = _ASIDE.sub("", unquote(_ADDRESS.sub("", name))).replace("_", " ").strip()
    if not (words := words_of(name)):
        return
    last = name.split()[-1]
    if len(words) > 1:
        yield words
        if last[0].isupper():
            if facts >= _WELL_KNOWN and words[-1] not in common_words(_NO_SURNAMES):
                yield words[-1:]
            return
        if last in _KINDS:
            yield (words := words[:-1])
    elif facts >= (_FAMOUS if words[0] in common_words(_EVERYDAY_WORDS) else _WELL_KNOWN):
        yield words
    else:
        return
    if not _says_little(words[-1]):
        yield [*words[:-1], re.sub(r"(?<=[^aeiou])y$", "ie", words[-1]) + "s"]


def _says_little(word: str) -> bool:
    return len(word) < 2 or word.isdigit() or word in _KINDS or word in common_words()
