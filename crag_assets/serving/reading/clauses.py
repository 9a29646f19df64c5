"""What a message says of each of its cues: whether it is wanted, refused or taken back, and how it joins the rest."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any, NamedTuple, cast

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
from crag_assets.serving.reading.lexicon import Lexicon, Meaning
from crag_assets.serving.request import Joint, Part, Stance, Statement
from crag_assets.sources.spelling import word_set

_PARTS: dict[str, Part] = {"person": "person", "period": "period", "audience": "audience"}
_PARTS |= dict.fromkeys(("genre", "narrower", "blend", "violence"), "genre")
_MARKS = {"title": TITLE, "audience": CHILD}
_MODELS = {"audience": "audience", "part": "part"}
_PASSING: dict[Stance, Stance] = {"love": "want", "hate": "refuse"}
_EITHER = word_set("or nor /")
_DEGREES = word_set("non too less overly so very")
"""After these a negation covers one word: "a not too scary thriller" is a thriller."""
_ADDING = word_set("also too well both plus additionally still")
_ALONE = word_set("only just alone now")
_REFERRING = word_set("he she they hes shes theyre who whos all both")
_THIRD_PERSON = word_set("he she they hes shes theyre hell shell theyll him her them")
_REPORTING = word_set("says said thinks thought reckons found recommends recommended raves raved")
_SELF = word_set("i im ive id we weve")
_OTHERS = word_set(WORDS["phrases"]["others"]) | {CHILD}
_DEMAND = re.compile(r"\b(?:where|in which|(?:has|have|needs?) to|must)\b")
CHANGING = word_set("instead rather actually wait scratch forget nevermind changed switch nah")
_OF_AN_ITEM = re.compile(r"(?:loved|liked|hated|enjoyed|watched|saw|(?:thing|more) like)$")
_SHORT_NAME = 6
"""Up to this length, a word such as "Sally" is no adverb."""
_LONGEST_BARE_TITLE = 3
_FARTHEST_SUBJECT = 16
_BEFORE_TITLE = VERDICTS | word_set("like seen saw read to as adored finished")
_BEFORE_TOPIC = word_set("about with has featuring starring by in on involving something anything but")


class Phrase(NamedTuple):
    """A part of the text that says something of the request."""

    start: int
    end: int
    part: Part | None
    """None for one that the catalogue cannot check."""
    values: tuple[Any, ...]
    """Those of the statements that were made of it."""
    is_wish: bool


class Clauses:
    """A message in which each list of cues, such as "horror, war or 80s action", has become one mark."""

    def __init__(self, words: Words, cues: Sequence[Cue], lexicon: Lexicon) -> None:
        self._words, self._cues, self._lexicon = words, cues, lexicon
        self.phrases: list[Phrase] = []
        self.notices: list[str] = []
        self.unknown: list[str] = []
        self.unchecked: list[str] = []
        self._lists: list[list[Cue]] = []
        for at, cue in enumerate(cues):
            if at and self._continues(at):
                self._lists[-1].append(cue)
            else:
                self._lists.append([cue])
        self.marked: list[str] = []
        self._place_of: dict[int, int] = {}
        """From the place of a word, or of a list's first, to that in `marked`."""
        starts, at = {each[0].first: each for each in self._lists}, 0
        while at < len(words.plain):
            self._place_of[at] = len(self.marked)
            listed = starts.get(at)
            is_marked = listed and listed[0].meaning.kind != "part"
            self.marked.append(
                _MARKS.get(listed[0].meaning.kind, WISH) if listed and is_marked else words.plain[at]
            )
            at = listed[-1].stop if listed else at + 1
        self._word_at = [*self._place_of]

    def statements(self) -> Iterator[Statement]:
        judged, stance = [], "want"
        for listed in self._lists:
            kind = listed[0].meaning.kind
            if self._is_unknown_title(listed[0]):
                self.unknown.append(self._typed(listed[0].first, listed[0].stop))
            elif kind != "title":
                read = self.stance(listed[0].first, _MODELS.get(kind, "wish"))
                read = stance if read == "same" else read
                stance = stance if kind in _MODELS else read
                read = "none" if read in _PASSING and self._is_aspect(listed[-1]) else read
                judged += [(cue, cast(Stance, read), listed) for cue in listed if read != "none"]
        plain = self._words.plain
        pronouns = ("him", "her", *(("he", "she") if "be" in plain and not self._cues else ()))
        if any(word in pronouns and self.stance(at) == "lift" for at, word in enumerate(plain)):
            yield Statement("lift", "person", None)
        last: dict[Part, tuple[Cue, Stance]] = {}
        for cue, stance, listed in sorted(judged, key=lambda each: each[1] != "love"):
            kind, value = cue.meaning
            part, is_wish = _PARTS.get(kind), stance in ("want", "love")
            place = listed.index(cue)
            if not is_wish and stance != "lift" and place and listed[place - 1].stop == cue.first:
                continue  # "No romantic comedies" leaves the other comedies.
            span = self._words.span(cue.first, cue.stop)
            if part is None:
                self.phrases.append(Phrase(*span, None, (), is_wish))
                if kind == "part":
                    yield Statement("lift", value, None)
                elif stance != "lift":
                    self.unchecked.append(self._typed(cue.first, cue.stop))
                continue
            if is_wish and (first := self._other_choice(cue, last)):
                self.phrases.append(Phrase(*span, None, (), False))
                self.notices.append(
                    f"A list cannot follow either “{self._typed(first.first, first.stop)}” or "
                    f"“{self._typed(cue.first, cue.stop)}”, so this follows the first. For the other, start over."
                )
                continue
            joint = self._joint(cue, stance, last.get(part)) if is_wish else "instead"
            own = _PASSING.get(stance, stance) if self.other_subject(listed[0].first) else stance
            made = list(self._made(cue, Statement(own, part, value, joint)))
            self.phrases.append(
                Phrase(*span, part, tuple(each.value for each in made if each.part == part), is_wish)
            )
            if is_wish and made:
                last[part] = cue, stance
            yield from made

    def stance(self, at: int, model: str = "wish") -> str:
        """What its clause makes of the word, or the list, that starts there."""
        if at not in self._place_of:
            return "none"
        read = classify(model, clause_features(self.marked, self._place_of[at]))
        # A child who is named is there, unless some word says otherwise.
        is_guess = (model, read) == ("audience", "lift") and not tells_of_absence(
            self.marked, self._place_of[at]
        )
        return "want" if is_guess else read

    def other_subject(self, at: int) -> tuple[int, int] | None:
        """The span of the nearest subject before that word, if it is somebody else: "my wife loves horror"."""
        marked, start = self.marked, self._place_of.get(at, 0)
        for place in range(start - 1, max(start - _FARTHEST_SUBJECT, -1), -1):
            word, before = marked[place], marked[max(place - 3, 0) : place]
            is_listing = word == "," and before[-1:] in ([TITLE], [WISH], [CHILD])
            if word in _SELF or word in ("but", "me", "us") or (word in STOPS and not is_listing):
                return None
            if (word in _OTHERS or self._is_somebody(place)) and "with" not in before[-2:]:
                first, stop = self._word_at[place - (before[-1:] == ["my"])], self._word_at[place + 1]
                return None if before[:2] == ["me", "and"] else self._words.span(first, stop)
        return None

    def _is_somebody(self, place: int) -> bool:
        """Any strange word that stands as the subject of a verdict: "Dave loved", "my dentist says"."""
        word, before = self.marked[place], self.marked[max(place - 2, 0) : place]
        if not word.islower() or word in known_words() or not _SELF.isdisjoint(before):
            return False
        is_adverb = (
            word.endswith(("ly", "ing")) and len(word) > _SHORT_NAME and not self._lexicon.is_unusual(word)
        )
        verb = next((each for each in self.marked[place + 1 : place + 4] if CLASS_OF.get(each) != "VERY"), "")
        is_verdict = CLASS_OF.get(verb) in ("LOVE", "HATE", "NOT") and verb.endswith(("es", "ys", "ed", "nt"))
        return (is_verdict or verb in _REPORTING) and not is_adverb

    def _is_aspect(self, cue: Cue) -> bool:
        """After a title, "loved the music" is said of that item, and is no taste for a genre."""
        plain = self._words.plain
        return (
            cue.meaning.kind in ("genre", "narrower")
            and any(each.meaning.kind == "title" and each.first < cue.first for each in self._cues)
            and plain[cue.first - 1] in ("the", "its")
            and STOPS.issuperset(plain[cue.stop : cue.stop + 1])
        )

    def _judged_phrase(self, at: int) -> str | None:
        """The few words that end a clause such as "i loved knives out". A title need have no capitals."""
        lead, rest = (
            " ".join(self.marked[max(at - 2, 0) : at]),
            self.marked[at : at + _LONGEST_BARE_TITLE + 1],
        )
        rest = list(takewhile(lambda word: word not in STOPS and word not in ("and", "but"), rest))
        if _OF_AN_ITEM.search(lead) and 1 < len(rest) <= _LONGEST_BARE_TITLE and all(map(str.islower, rest)):
            return self._typed(self._word_at[at], self._word_at[at] + len(rest))
        return None

    def read_leftovers(self, is_all: bool) -> None:
        """Notes what else was asked for. With `is_all`, the message is short, and none of it was understood."""
        demands = [*self._demands()]
        self.unchecked += [self._typed(each.start, each.stop) for each in demands]
        for typed, places in self.leftovers():
            if any(places.start in each for each in demands):
                continue
            at, words = self._place_of[places.start], self._words
            marked = [*self.marked[:at], WISH, *self.marked[at + len(places) :]]
            stance = classify("wish", clause_features(marked, at))
            before = next((word for word in reversed(marked[max(at - 3, 0) : at]) if word not in FILLERS), "")
            after = marked[at + 1] if at + 1 < len(marked) else ""
            is_name = any(map(words.is_name, places)) or not all(
                self._lexicon.is_word(words.plain[each]) for each in places
            )
            is_judged = CLASS_OF.get(after) in ("WAS", "IS") and words.is_capitalised(places.start)
            if (is_name and before in _BEFORE_TITLE) or (is_judged and (is_name or is_all)):
                self.unknown.append(typed)
            elif phrase := self._judged_phrase(at):
                self.unknown.append(phrase)
            elif stance not in ("none", "lift") and (
                is_all
                or is_name
                or (stance == "refuse" and (CLASS_OF.get(before) or before in _DEGREES | {"any", "of"}))
                or before in _BEFORE_TOPIC
                or after == WISH
                or after in FILLERS - {"a", "an", "the"}
            ):
                self.unchecked.append(typed)
                if stance in ("refuse", "hate"):
                    self.phrases.append(Phrase(*words.span(places.start, places.stop), None, (), False))

    def hints(self) -> list[Phrase]:
        words, named = self._words, (cue for cue in self._cues if cue.meaning.kind != "unchecked")
        used = {at for cue in named for at in range(cue.first, cue.stop)}
        telling = (
            at for at, word in enumerate(words.typed) if at not in used and self._lexicon.is_telling(word)
        )
        return [Phrase(*words.span(at, at + 1), None, (), True) for at in telling]

    def leftovers(self) -> Iterator[tuple[str, range]]:
        for places in self._words.leftovers(self._cues):
            if all(at in self._place_of for at in places):
                yield self._typed(places.start, places.stop), places

    def _demands(self) -> Iterator[range]:
        """Clauses that set a condition and hold no cue: "where nobody dies", "the dog has to live"."""
        plain, used = self._words.plain, {at for cue in self._cues for at in range(cue.first, cue.stop)}
        stops = [at for at, word in enumerate(plain) if word in STOPS or word in ("and", "but") or at in used]
        for before, stop in pairwise([-1, *stops, len(plain)]):
            clause = plain[before + 1 : stop]
            found = _DEMAND.search(" ".join(clause))
            is_own = not _SELF.isdisjoint(clause) or any(CLASS_OF.get(word) == "NOT" for word in clause[:2])
            if found and found.end() < len(found.string) and stop not in used and not is_own:
                yield range(before + 1, stop)

    def _other_choice(self, cue: Cue, last: dict[Part, tuple[Cue, Stance]]) -> Cue | None:
        """The wish of another part to which this is an alternative: "a western or something with Brad Pitt"."""
        earlier = [each for each in self._cues if each.stop <= cue.first][-1:]
        for part, (other, _) in last.items():
            parts = {part, _PARTS[cue.meaning.kind]}
            between = self._words.plain[other.stop : cue.first]
            is_either = "or" in between[:2] and STOPS.isdisjoint(between[1:])
            if [other] == earlier and is_either and len(parts) == 2 and "audience" not in parts:
                return other
        return None

    def _made(self, cue: Cue, said: Statement) -> Iterator[Statement]:
        """What the catalogue can check of a statement."""
        kind, typed, facets = cue.meaning.kind, self._typed(cue.first, cue.stop), self._lexicon.facets
        refuses = said.stance in ("refuse", "hate")
        if kind == "audience":
            yield from self._audience(cue, said)
        elif kind == "blend":
            first, second = said.value
            yield from self._made(cue._replace(meaning=Meaning("genre")), said._replace(value=first))
            if second and not refuses:
                yield said._replace(
                    stance="want" if said.stance == "love" else said.stance, value=second, joint="and"
                )
        elif kind == "violence" and said.value and said.stance not in ("want", "love"):
            yield said._replace(stance="refuse" if refuses else "lift", joint="and")
            if refuses:
                self.notices.append(
                    "The catalogue does not record violence, so the genres that often have it are left out."
                )
        elif (
            not said.value
            or kind == "violence"
            or (kind == "narrower" and refuses)
            or (kind == "period" and not facets.newest_year)
        ):
            self.unchecked += [typed] * (said.stance != "lift")
        else:
            yield said._replace(stance="want") if kind == "narrower" and said.stance == "love" else said

    def _audience(self, cue: Cue, said: Statement) -> Iterator[Statement]:
        """A stated age outranks words such as "son". Where a message names a child, an adult changes nothing."""
        audiences = [each for each in self._cues if each.meaning.kind == "audience"]
        aged = [
            each
            for each in audiences
            if any(word[:1].isdigit() for word in self._words.plain[each.first : each.stop])
        ]
        beside = [each for each in audiences if cue.first == each.stop or each.first == cue.stop]
        following = [each for each in audiences if each.first >= cue.stop][:1]
        beside += [each for each in following if self._words.plain[each.first] in _REFERRING]
        if (
            said.value == "child"
            and cue not in aged
            and any(each.meaning.value != "child" for each in beside)
        ):
            return
        if said.value == "adult":
            is_alone = all(each.meaning.value == "adult" or each in beside for each in audiences)
            if said.stance == "want" and is_alone and self._is_only_audience(cue):
                yield Statement("lift", "audience", None)
        elif said.stance == "refuse":
            if said.value == "child" and (genres := self._lexicon.facets.childrens_genres):
                yield Statement("refuse", "genre", tuple(genres))
        else:
            yield said

    def _is_unknown_title(self, cue: Cue) -> bool:
        """As the year in "I loved 1917"."""
        plain = self._words.plain
        is_year = cue.meaning.kind == "period" and cue.stop - cue.first == 1 and plain[cue.first].isdigit()
        is_last = cue.stop == len(plain) or plain[cue.stop] in STOPS | {"but", "and"}
        return is_year and is_last and cue.first > 0 and plain[cue.first - 1] in _BEFORE_TITLE - {"to", "as"}

    def _is_only_audience(self, cue: Cue) -> bool:
        """To say one's own age, or that adults watch too, is not to say that the child has left."""
        plain = self._words.plain
        spoken_of = (self._word_at[at] for at, word in enumerate(self.marked) if word in _THIRD_PERSON)
        if any(self.stance(at, "audience") != "lift" for at in spoken_of):
            return False  # "For adults, but she's watching"
        near = plain[max(cue.first - 2, 0) : cue.first + 2]
        is_meant = "for" in near or not (_ALONE | CHANGING).isdisjoint(plain)
        return is_meant and {"im", "am"}.isdisjoint(near) and _ADDING.isdisjoint(plain)

    def _joint(self, cue: Cue, stance: Stance, last: tuple[Cue, Stance] | None) -> Joint:
        plain = self._words.plain
        if last is None:
            opener = next((word for word in plain if word not in STOPS and word not in ("oh", "ok")), "")
            if not CHANGING.isdisjoint(plain) or cue.meaning.kind == "audience":
                return "instead"
            if opener == "or" or (stance == "love" and not _ADDING.isdisjoint(plain)):
                return "or"
            adds = opener in ("and", "but", "with") or any(
                word in _ADDING
                and not (word == "too" and after not in STOPS)
                and (word != "well" or before == "as")
                for before, word, after in zip(["", *plain], plain, [*plain[1:], "."], strict=False)
            )
            return "and" if adds else "instead"
        between = plain[last[0].stop : cue.first]
        if (last[1], stance) == ("love", "want") or not CHANGING.isdisjoint(between):
            return "instead"
        if between == [","] or between == ["and"]:
            listed = next(each for each in self._lists if cue in each)
            between = plain[listed[0].first : listed[-1].stop]
            are_kinds = cue.meaning.kind == "period" or (
                cue.meaning.kind == "genre" and plain[cue.stop - 1].endswith("s")
            )
            if are_kinds and None not in cue.meaning.value:
                return "or"
        return "or" if not _EITHER.isdisjoint(between) or (stance == "love" and between) else "and"

    def _continues(self, at: int) -> bool:
        """Whether this cue is in one list with the one before it."""
        plain, before, cue = self._words.plain, self._cues[at - 1], self._cues[at]
        if any(each.meaning.kind in ("title", "audience", "part") for each in (before, cue)):
            return False
        between = [word for word in plain[before.stop : cue.first] if word not in FILLERS and word != "any"]
        if not between:
            return not (before.first and plain[before.first - 1] in _DEGREES)
        if between == [","]:
            # A comma joins a list only if that goes on: "no horror, comedy please" is none.
            is_inner = len(self._lists[-1]) > 1 and "," in plain[self._lists[-1][0].first : before.first]
            after = self._cues[at + 1] if at + 1 < len(self._cues) else None
            gap = {*plain[cue.stop : after.first]} - FILLERS if after else set()
            goes_on = bool(gap) and gap <= _EITHER | {",", "and"}
            return _PARTS.get(before.meaning.kind) == _PARTS.get(cue.meaning.kind) and (is_inner or goes_on)
        if between[-1] == "and":
            # In "I love comedy and horror is boring", the second has a verb of its own.
            verb = next((word for word in plain[cue.stop : cue.stop + 2] if word not in FILLERS), "")
            first = self._lists[-1][0].first
            if verb in ("is", "are", "isnt", "arent") and first and plain[first - 1] not in STOPS:
                return False
        return set(between) <= _EITHER | {",", "and"}

    def _typed(self, first: int, stop: int) -> str:
        start, end = self._words.span(first, stop)
        return " ".join(self._words.text[start:end].split())[:80]
