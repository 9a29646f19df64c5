"""Text as terms: lower-case singular words and pairs of them, marked where they are negated."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from crag_assets.linking.dislikes import title_spans

NOT = "-"
"""Opens a negated term."""
MAX_CHARACTERS = 4_000
"""Of a longer text, the rest is not read."""
MANNER_CHARACTERS = 400
"""Enough of an utterance to tell how its writer writes."""

_TOKEN = re.compile(r"[^\W_]+|[.,;:!?()\n]")
_AS_TYPED = re.compile(r"\w+|[^\w\s]+")
_LIST_COMMA = re.compile(r",(?=(?: [\w-]+,?){1,4} n?or )")
_IDIOMS = re.compile(
    r"\b(?:(?P<negates>(?:any|every)\w+(?: \w+)? but|(?:other|rather) than|(?:apart|aside|away) from"
    r"|(?:tired|sick|instead) of|cant stand|no more|never (?:liked?|been|watch))"
    r"|(?:not|dont|no|nothing|wouldnt) (?:seen?|sure|know|mind|only|problem|heard|watched|but|beats|yet|have to))\b"
)
_DISOWNED = re.compile(r"\b((?:[\w-]+ ){1,2})(?:is|are)(?:nt| not) (?:really )?(?:my|for me)\b")
_COMPLAINT = re.compile(r"(?:^|(?<=[,.;] )|\b(?:is|was|are|were|bit|way|far|much|all) )too ")
_REACH = {
    **dict.fromkeys(("no", "not", "nothing", "neither", "without", "except", "besides", "avoid"), 6),
    **dict.fromkeys(("hate", "dislike", "dont", "doesnt", "didnt"), 7),
    **dict.fromkeys(("non", "less"), 2),
    **dict.fromkeys(
        (*".,;:!?()\n", "but", "i", "it", "its", "just", "instead", "prefer", "maybe", "though"), 0
    ),
}
"""How many of the next words each negation covers. Those of 0 end one."""
_NOT_PLURAL = ("ss", "us", "is", "news", "series")


@lru_cache(maxsize=100_000)
def singular(word: str) -> str:
    if len(word) < 4 or not word.endswith("s") or word.endswith(_NOT_PLURAL) or word[0].isdigit():
        return word
    if word.endswith("ies") and word not in ("movies", "zombies", "indies", "oldies"):
        return word[:-3] + "y"
    return word[:-1]


def plain(text: str) -> str:
    return text[:MAX_CHARACTERS].lower().replace("'", "").replace("’", "")


def words(text: str) -> list[str]:
    """The words of a title, a name or a plot, where negation does not matter."""
    return [singular(token) for token in _TOKEN.findall(plain(text)) if token.isalnum()]


def phrase(name: str) -> str:
    """The term by which a request would name this person or genre: its last two words."""
    return " ".join(words(name)[-2:])


def terms(text: str, titles: Iterable[str] = ()) -> list[str]:
    """The terms of an utterance. The `titles` that it names are left out, since Scary Movie is no wish for horror."""
    text = plain(text)
    for title in titles:
        for start, end in title_spans(text, plain(title))[:1]:
            text = f"{text[:start]} ; {text[end:]}"
    text = _IDIOMS.sub(lambda idiom: "not" if idiom["negates"] else "", text)
    text = _COMPLAINT.sub("not too ", text) if "too " in text else text
    if " my " in text or " for me" in text:
        text = _DISOWNED.sub(r". not \1.", text)
    marked, reach = [], 0
    for token in _TOKEN.findall(_LIST_COMMA.sub("", text)):
        marked.append((NOT if reach > 0 else "") + singular(token) if token.isalnum() else "")
        # "Not too violent or scary" covers those words alone, and leaves the "thriller" after them wanted.
        covers_next = marked[-1] == NOT + "too" or (token == "or" and marked[-3:-2] == [NOT + "too"])
        reach = 1 if covers_next else _REACH.get(token, reach - 1)
    pairs = [
        f"{first} {second.removeprefix(NOT)}"
        for first, second in pairwise(marked)
        if first and second and first.startswith(NOT) == second.startswith(NOT)
    ]
    return [*filter(None, marked), *pairs]


def mannerisms(text: str) -> list[str]:
    """Runs of one to three tokens as they were typed, capitals and punctuation included."""
    tokens = ["^", *_AS_TYPED.findall(text[:MANNER_CHARACTERS]), "$"]
    runs = (*pairwise(tokens), *zip(tokens, tokens[1:], tokens[2:], strict=False))
    return [*tokens[1:-1], *map(" ".join, runs)]
