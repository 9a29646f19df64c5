"""The clauses of a message: which cues form a list, what the clause says of each list, and who says it."""

from collections.abc import Sequence

from crag_assets.linking.english import VERDICTS
from crag_assets.serving.reading.classifier import (
    CHILD,
    CLASS_OF,
    FILLERS,
    STOPS,
    TITLE,
    WISH,
    WORDS,
    classify,
    clause_features,
    known_words,
    tells_of_absence,
)
from crag_assets.serving.reading.cues import Cue, Words
from crag_assets.serving.reading.lexicon import Lexicon
from crag_assets.serving.request import Part
from crag_assets.sources.spelling import word_set

PARTS: dict[str, Part] = {"person": "person", "period": "period", "audience": "audience"}
PARTS |= dict.fromkeys(("genre", "narrower", "blend", "violence"), "genre")
_MARKS = {"title": TITLE, "audience": CHILD}
EITHER = word_set("or nor /")
DEGREES = word_set("non too less overly so very")
"""After these a negation covers one word: "a not too scary thriller" is a thriller."""
_REPORTING = word_set("says said thinks thought reckons found recommends recommended raves raved")
SELF = word_set("i im ive id we weve")
_OTHERS = word_set(WORDS["phrases"]["others"]) | {CHILD}
_SHORT_NAME = 6
"""Up to this length, a word such as "Sally" is no adverb."""
_FARTHEST_SUBJECT = 16
BEFORE_TITLE = VERDICTS | word_set("like seen saw read to as adored finished")


class Clauses:
    """A message in which each list of cues, such as "horror, war or 80s action", has become one mark."""

    def __init__(self, words: Words, cues: Sequence[Cue], lexicon: Lexicon) -> None:
        self.words, self.cues, self.lexicon = words, cues, lexicon
        self.lists: list[list[Cue]] = []
        for at, cue in enumerate(cues):
            if at and self._continues(at):
                self.lists[-1].append(cue)
            else:
                self.lists.append([cue])
        self.marked: list[str] = []
        """The message's words, with a mark in place of each list."""
        self.place_of: dict[int, int] = {}
        """For a word's place in the message, its place in `marked`. Of a list, only the first word is here."""
        starts, at = {each[0].first: each for each in self.lists}, 0
        while at < len(words.plain):
            self.place_of[at] = len(self.marked)
            listed = starts.get(at)
            is_marked = listed and listed[0].meaning.kind != "part"
            self.marked.append(
                _MARKS.get(listed[0].meaning.kind, WISH) if listed and is_marked else words.plain[at]
            )
            at = listed[-1].stop if listed else at + 1
        self.word_at = [*self.place_of]
        """The inverse of `place_of`."""

    def stance(self, at: int, model: str = "wish") -> str:
        """The classifier's label, such as `want` or `refuse`, for the word or the list that starts at that place."""
        if at not in self.place_of:
            return "none"
        read = classify(model, clause_features(self.marked, self.place_of[at]))
        # A child who is named is there, unless some word says otherwise.
        is_guess = (model, read) == ("audience", "lift") and not tells_of_absence(
            self.marked, self.place_of[at]
        )
        return "want" if is_guess else read

    def other_subject(self, at: int) -> tuple[int, int] | None:
        """The span of the nearest subject before that word, if it is somebody else: "my wife loves horror"."""
        marked, start = self.marked, self.place_of.get(at, 0)
        for place in range(start - 1, max(start - _FARTHEST_SUBJECT, -1), -1):
            word, before = marked[place], marked[max(place - 3, 0) : place]
            is_listing = word == "," and before[-1:] in ([TITLE], [WISH], [CHILD])
            if word in SELF or word in ("but", "me", "us") or (word in STOPS and not is_listing):
                return None
            if (word in _OTHERS or self._is_somebody(place)) and "with" not in before[-2:]:
                first, stop = self.word_at[place - (before[-1:] == ["my"])], self.word_at[place + 1]
                return None if before[:2] == ["me", "and"] else self.words.span(first, stop)
        return None

    def _is_somebody(self, place: int) -> bool:
        """Whether this is an unfamiliar word that is the subject of a verdict, as in "Dave loved"."""
        word, before = self.marked[place], self.marked[max(place - 2, 0) : place]
        if not word.islower() or word in known_words() or not SELF.isdisjoint(before):
            return False
        is_adverb = (
            word.endswith(("ly", "ing")) and len(word) > _SHORT_NAME and not self.lexicon.is_unusual(word)
        )
        verb = next((each for each in self.marked[place + 1 : place + 4] if CLASS_OF.get(each) != "VERY"), "")
        is_verdict = CLASS_OF.get(verb) in ("LOVE", "HATE", "NOT") and verb.endswith(("es", "ys", "ed", "nt"))
        return (is_verdict or verb in _REPORTING) and not is_adverb

    def _continues(self, at: int) -> bool:
        """Whether this cue is in one list with the one before it."""
        plain, before, cue = self.words.plain, self.cues[at - 1], self.cues[at]
        if any(each.meaning.kind in ("title", "audience", "part") for each in (before, cue)):
            return False
        between = [word for word in plain[before.stop : cue.first] if word not in FILLERS and word != "any"]
        if not between:
            return not (before.first and plain[before.first - 1] in DEGREES)
        if between == [","]:
            # A comma joins a list only if that goes on: "no horror, comedy please" is none.
            is_inner = len(self.lists[-1]) > 1 and "," in plain[self.lists[-1][0].first : before.first]
            after = self.cues[at + 1] if at + 1 < len(self.cues) else None
            gap = {*plain[cue.stop : after.first]} - FILLERS if after else set()
            goes_on = bool(gap) and gap <= EITHER | {",", "and"}
            return PARTS.get(before.meaning.kind) == PARTS.get(cue.meaning.kind) and (is_inner or goes_on)
        if between[-1] == "and":
            # In "I love comedy and horror is boring", the second has a verb of its own.
            verb = next((word for word in plain[cue.stop : cue.stop + 2] if word not in FILLERS), "")
            first = self.lists[-1][0].first
            if verb in ("is", "are", "isnt", "arent") and first and plain[first - 1] not in STOPS:
                return False
        return set(between) <= EITHER | {",", "and"}
