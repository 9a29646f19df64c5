"""The user's own attitude to each title of a message, apart from other people's and from wishes beside it."""

import re
from collections.abc import Sequence

from crag_assets.linking.attitude import found_attitudes, may_be_unfavourable, span_attitudes
from crag_assets.linking.finder import Found
from crag_assets.serving.batching import Call, batched
from crag_assets.serving.reading.classifier import known_words
from crag_assets.serving.reading.clauses import Clauses

_AS_EXAMPLE = re.compile(r"(?<!\bi )(?<!\bwe )(?<!really )\blike $", re.IGNORECASE)
_LESS = re.compile(r"(?: \w+)?,? (?:but )?(?=(?:without|minus|sans)\b)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.,;!?\n]| (?:but|though|and (?:i|we))\b", re.IGNORECASE)
_QUESTION = re.compile(
    r"\s*(?:(?:and|so|ok) )?(?:is|was|are|were|does|do|did|would|will|could|should|how|why)\b", re.IGNORECASE
)
_CONTINUED = re.compile(r":? (?:[A-Z][a-z]|[2-9](?![\w/]| (?:times|stars|out)))")
_SUPPOSED = re.compile(
    r"\b(?:might|wish|expect(?:ed|ing)|if|used to|(?:think|guess|bet|doubt) I(?:['’]?(?:d|ll)| would| will))\b",
    re.IGNORECASE,
)
_ASPECT = re.compile(
    r"[^.!?]*?(?=,? (?:but|though|although) (?:(?:\w+ ){1,3}(?:the|its) \w+|(?:the|its) \w+ (?:was|were|is)))",
    re.IGNORECASE,
)
_ONE_OF_TWO = re.compile(
    r"\bthe (?:(?P<first>first|former)|second|latter|other)(?: one)?(?= (?:was|is)\b)"
    r"([^.,;!?]*?)(?= but | and |[.,;!?]|$)",
    re.IGNORECASE,
)
_OWN_LIKING = re.compile(r"(?:\b(?:I|we)(?: (?!want|need)\w+){0,2}|really|also) like $", re.IGNORECASE)
_NEAR = 300
"""Characters on each side of a title that are read again."""


def own_attitudes(clauses: Clauses, found: Sequence[Found]) -> list[int]:
    """Only the user's verdict is 2 or -2, and so remembered. Somebody else's steers the request, as 1 or -1."""
    words, text, starts = clauses.words, clauses.words.text, {one.start for one in found}

    def own(one: Found, read: int) -> int:
        before, after = text[max(one.start - _NEAR, 0) : one.start], text[one.end : one.end + _NEAR]
        places = words.places(one.start, one.end)
        if subject := clauses.other_subject(places.start):
            # "My wife put on Up. I fell asleep": the user's verdict, if any, follows the clause.
            end = _CLAUSE_END.search(after)
            rest = after[end.start() :] if end else ""
            if re.search(r"\b(?:I|me|we|us)\b", rest, re.IGNORECASE):
                verdict = _alone("", one, rest)
                if abs(verdict) == 2:
                    return verdict
            # The reader of attitudes knows only the writer's, so it is shown the words as if they were theirs.
            said = f"I{text[subject[1] : one.start]}"
            return _steering(_alone(said, one, after))
        for each in _ONE_OF_TWO.finditer(text, found[-1].end) if len(found) == 2 else ():
            if bool(each["first"]) == (one is found[0]):
                return _alone("", one, each[2])  # "The first was great, the other was dull."
        if (
            _CONTINUED.match(after)
            and starts.isdisjoint((one.end + 1, one.end + 2))
            and words.plain[places.stop + after.startswith(":")] not in known_words()
        ):
            return _steering(read)  # "Top Gun Maverick" is another film.
        if abs(read) == 2 and _SUPPOSED.search(_CLAUSE_END.split(before)[-1]):
            return _steering(read)
        if read < 0 and _LESS.match(after):
            return _alone(before, one, "")  # "Alien without the gore" refuses only the gore.
        if (clause := _ASPECT.match(after)) and abs(verdict := _alone(before, one, clause[0])) == 2:
            return verdict  # "I hated Up but loved the music"
        if before.lower().endswith(" like ") and not _OWN_LIKING.search(before):
            read = min(read, 1)  # An example is no verdict.
        return _as_example(one, read, text)

    read = batched(Call.ATTITUDES, _writers_attitudes, [(text, found)])[0] if found else []
    return [own(one, each) for one, each in zip(found, read, strict=True)]


def _writers_attitudes(messages: Sequence[tuple[str, Sequence[Found]]]) -> list[list[int]]:
    return found_attitudes([text for text, _ in messages], [found for _, found in messages])


def is_asked_about(one: Found, text: str) -> bool:
    """Whether its own clause is a question, so that "would Jaws be too scary?" passes no verdict."""
    return bool(_QUESTION.match(_CLAUSE_END.split(text[max(one.start - _NEAR, 0) : one.start])[-1]))


def _as_example(one: Found, attitude: int, text: str) -> int:
    """The attitude, corrected for "like Alien but not scary", where the verdict is on what is wanted."""
    before = text[max(one.start - 40, 0) : one.start]
    if not _AS_EXAMPLE.search(before) or text[one.end :].lstrip(", ")[:4] != "but ":
        return attitude
    return min(attitude, 1) if may_be_unfavourable(before) else 1


def _steering(attitude: int) -> int:
    return max(-1, min(attitude, 1))


def _alone(before: str, one: Found, after: str) -> int:
    """The attitude to a title when it is read with only this text around it."""
    span = len(before), len(before) + len(one.raw_title)
    return span_attitudes(before + one.raw_title + after, [span])[0]
