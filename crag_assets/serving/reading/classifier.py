"""Small linear classifiers: what a clause says of a genre, person or period in it, and what a message is for.

They see words in which those things have been replaced by marks, so they serve any catalogue.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from crag_assets.sources.spelling import word_set

HERE = Path(__file__).parent
WEIGHTS = HERE / "weights.json"
WORDS: dict[str, Any] = tomllib.loads((HERE / "words.toml").read_text(encoding="utf-8"))
SUBJECT, WISH, CHILD, TITLE, UNKNOWN = "XYKTU"
CLASS_OF = {word: name for name, words in WORDS["classes"].items() for word in words.split()}
FILLERS = word_set(
    "a an the movie movies film films flick flicks book books novel novels game games - ' \" ( ) *"
)
"""These words are hidden from the classifiers."""
STOPS = word_set(". ! ? ; , \n") | {"\n"}
_OPENERS = word_set("but and though although however because cause since while whereas")
_BEFORE_EXCEPTION = word_set("anything everything nothing anyone anybody all any whatever")
_ASIDES = word_set("it them that those please way tonight today my thing for me of kind which")
_NEGATIVE = word_set("NOT HATE BAD TIRED AWAY")
_ABSENT = word_set("GONE NOT AWAY DROP")
_OF_THE_STORY = re.compile(r"\b(?:where|whose|in which)\b")
_REACH = 8


def classify(model: str, features: Sequence[str]) -> str:
    labels, weights = _models()[model]["labels"], _models()[model]["weights"]
    scores = [*map(sum, zip(*(weights[each] for each in features if each in weights), strict=True))]
    return labels[scores.index(max(scores)) if scores else 0]


@cache
def known_words() -> frozenset[str]:
    """The words of the training examples. They are words of asking, which say nothing of any item."""
    return frozenset(_models()["words"]).union(CLASS_OF, FILLERS, _OPENERS, WORDS["phrases"]["idle"].split())


def message_features(words: Sequence[str]) -> list[str]:
    words = [word for word in words if word not in FILLERS and word not in STOPS][: 5 * _REACH]
    found = [""]
    for row in (words, [CLASS_OF.get(word, word) for word in words]):
        found += [*row, *map(" ".join, pairwise(["^", *row, "$"]))]
    return [*dict.fromkeys(found)]


def clause_features(words: Sequence[str], at: int) -> list[str]:
    """The features of the mark at that place: the words on each side of it in its clause, up to the next wish."""
    left, right, end = _clause(words, at)
    found = ["", f"end {end}" * (end == "?")]
    outlines = []
    for side, near in (("<", left), (">", right)):
        classes = [CLASS_OF.get(word, word) for word in near]
        for row in (near, classes):
            edged = [*row, "|"]
            found += [f"{side}{word}" for word in row]
            found += [f"{side}{one} {other}" for one, other in pairwise(edged)]
            found += [f"{side}={' '.join(edged[:length])}" for length in (1, 2, 3)]
        # The classes alone, in order, carry scope: "not love" and "not bad" hold whatever stands between.
        outline = [name for name in classes if name.isupper() and name not in ("VERY", "WE", "IS")]
        outlines.append(" ".join(outline[:2]))
        found += [f"{side}~{' '.join(outline[:length])}" for length in (1, 2, 3)]
    # Two negatives cancel: "I don't hate", "isn't bad".
    negatives = [CLASS_OF[word] for word in (*left, *right) if CLASS_OF.get(word) in _NEGATIVE]
    found += [f"negatives {min(len(negatives), 2)}", f"negatives {sorted(negatives)[:2]}"]
    found += ["~".join(outlines), f"{left[:1]}{right[:1]}"]
    return [*dict.fromkeys(found)]


def tells_of_absence(words: Sequence[str], at: int) -> bool:
    """Whether the clause of that mark has any word by which somebody could be said not to watch."""
    left, right, _ = _clause(words, at)
    return right[-1:] in (["out"], ["down"]) or any(CLASS_OF.get(word) in _ABSENT for word in (*left, *right))


def _clause(words: Sequence[str], at: int) -> tuple[list[str], list[str], str]:
    """The words to the left and to the right of a mark, nearest first, and the word that ends its clause.

    A mark that stands alone is judged by the next clause, as in "Horror? No."
    """
    left = list(_outwards(words, range(at - 1, max(at - 1 - 2 * _REACH, -1), -1)))
    ahead = range(at + 1, min(at + 1 + 2 * _REACH, len(words)))
    right = list(_outwards(words, ahead))
    # What happens in the story is no verdict: "a drama where nobody dies".
    right = _OF_THE_STORY.split(" ".join(right))[0].split()
    stop = next((place for place in ahead if _ends_clause(words, place)), None)
    if not left and not right and stop and words[stop] in STOPS:
        after = list(_outwards(words, range(stop + 1, ahead.stop)))
        right = [",", *after] if after and all(word in CLASS_OF or word in _ASIDES for word in after) else []
    return left[:_REACH], right[:_REACH], words[stop] if stop else ""


def _outwards(words: Sequence[str], places: range) -> Iterator[str]:
    for place in places:
        if _ends_clause(words, place):
            return
        if words[place] not in FILLERS:
            yield words[place]
        if words[place] == WISH:
            return


def _ends_clause(words: Sequence[str], place: int) -> bool:
    if words[place] == "but":
        before = [word for word in words[max(place - 3, 0) : place] if word not in FILLERS]
        return _BEFORE_EXCEPTION.isdisjoint(before[-1:]) and before[-2:-1] != ["any"]
    return words[place] in STOPS or words[place] in _OPENERS


@cache
def _models() -> dict[str, Any]:
    return json.loads(WEIGHTS.read_bytes())
