"""The local reader: it finds a message's cues, and classifiers say what their clauses make of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from crag_assets.linking.attitude import span_attitudes
from crag_assets.linking.english import VERDICTS
from crag_assets.linking.finder import Found
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.phrases import Places, find_items, names_a_place
from crag_assets.serving.reading.classifier import (
    CHILD,
    CLASS_OF,
    FILLERS,
    STOPS,
    TITLE,
    WISH,
    classify,
    clause_features,
    known_words,
    message_features,
)
from crag_assets.serving.reading.cues import Cue, Words
from crag_assets.serving.reading.vocabulary import Meaning, Vocabulary
from crag_assets.serving.relatives import Relatives
from crag_assets.serving.request import Intent, Joint, Part, Stance, Statement
from crag_assets.sources.spelling import key_of, word_set

_PARTS: dict[str, Part] = {"person": "person", "period": "period", "audience": "audience"}
_PARTS |= dict.fromkeys(("genre", "narrower", "blend", "violence"), "genre")
_MARKS = {"title": TITLE, "audience": CHILD}
_MODELS = {"audience": "audience", "part": "part"}
_EITHER = word_set("or nor /")
_DEGREES = word_set("non too less overly so very")
"""After these a negation covers one word: "a not too scary thriller" is a thriller."""
_ADDING = word_set("also too well both plus additionally still")
_CHANGING = word_set("instead rather actually wait scratch forget nevermind changed switch nah")
_NO_TITLE_AFTER = word_set("a an some any my for from in of no")
_BEFORE_TITLE = VERDICTS | word_set("like seen saw read to as adored finished")
_BEFORE_TOPIC = word_set("about with featuring starring by in on involving something anything but")
_MOST_NOTES = 5


class Phrase(NamedTuple):
    """A part of the text that says something of the request."""

    start: int
    end: int
    part: Part | None
    """None for one that the catalogue cannot check."""
    values: tuple[Any, ...]
    """Those of the statements that were made of it."""
    is_wish: bool


@dataclass(frozen=True)
class Reading:
    """What one message says."""

    text: str
    """With "the second one" spelt out."""
    intent: Intent
    found: Sequence[Found] = ()
    attitudes: dict[str, int] = field(default_factory=dict)
    statements: Sequence[Statement] = ()
    phrases: Sequence[Phrase] = ()
    hints: Sequence[Phrase] = ()
    """Its other telling words, which a ranker may find in titles and descriptions."""
    notices: Sequence[str] = ()
    unknown_titles: Sequence[str] = ()
    unchecked: Sequence[str] = ()
    """Wishes that the catalogue cannot check, as they were typed."""
    is_small_talk: bool = False
    """Whether it has only words of asking, so that no LLM need read it."""


class LocalReader:
    def __init__(self, artefacts: Artefacts, vocabulary: Vocabulary, relatives: Relatives) -> None:
        self._artefacts, self.vocabulary, self._relatives = artefacts, vocabulary, relatives

    def read(self, text: str, places: Places, shown: frozenset[str]) -> Reading:
        """`places` is the last list, and `shown` all that has been offered."""
        words = Words(text, self.vocabulary)
        # Small talk is not searched for titles, though there are films called More, Next and The Others.
        if (
            (known_words() | STOPS).issuperset(words.plain)
            and not words.cues(None)
            and not names_a_place(text)
        ):
            intent = _intent(words.plain)
            if intent not in ("request", "question") and not any(map(words.is_name, range(len(words.plain)))):
                return Reading(text, intent, is_small_talk=True)
        clues = Clues(shown=shown, likes=self._artefacts.likes)
        spelt, found, notices = find_items(text, places, self._artefacts, clues)
        words = words if spelt == text else Words(spelt, self.vocabulary)
        found = [one if one.item_id in shown else self._relatives.best_known(one, spelt) for one in found]
        found, cues = self._settled(words, found, words.cues(self._anchor(found, places)), shown)
        message = _Message(words, cues, self.vocabulary)
        attitudes = span_attitudes(spelt, [(one.start, one.end) for one in found]) if found else []
        intent, statements = _intent(message.marked), list(message.statements())
        if intent == "question" and (found or notices or not statements):
            stated = {
                one.item_id: each if abs(each) == 2 else 0 for one, each in zip(found, attitudes, strict=True)
            }
            unknown = [] if found else [name for name, _ in message.leftovers()]
            return Reading(spelt, intent, found, stated, notices=notices, unknown_titles=unknown)
        message.read_leftovers(is_all=not found and not statements and intent == "request")
        has_opinion = any(abs(each) == 2 for each in attitudes) or (found and intent != "thanks")
        if intent != "restart" and (
            statements or has_opinion or notices or message.unknown or message.unchecked
        ):
            intent = "request"
        return Reading(
            spelt,
            intent,
            found,
            dict(zip((one.item_id for one in found), attitudes, strict=True)),
            statements,
            message.phrases,
            message.hints(),
            [*notices, *dict.fromkeys(message.notices)],
            message.unknown[:_MOST_NOTES],
            message.unchecked[:_MOST_NOTES],
        )

    def _anchor(self, found: Sequence[Found], places: Places) -> int | None:
        """The year from which "newer" and "older" count: that of the titles named, or else of the last list."""
        ids = [one.item_id for one in found] or [ids[0] for ids in places if ids]
        years = sorted(filter(None, (self._artefacts.items[each].year for each in ids)))
        return years[len(years) // 2] if years else None

    def _settled(
        self, words: Words, found: Sequence[Found], cues: list[Cue], shown: frozenset[str]
    ) -> tuple[list[Found], list[Cue]]:
        """Where a title and a cue share words, one gives way. Titles become cues, with any year after them."""
        kept, titles = [], []
        cue_at = {at: cue for cue in cues for at in range(cue.first, cue.stop)}
        for one in found:
            places = words.places(one.start, one.end)
            if places and (one.item_id in shown or self._is_title(one, places, words, cue_at)):
                year = words.plain[places.stop : places.stop + 1] == [
                    str(self._artefacts.items[one.item_id].year)
                ]
                kept.append(one)
                titles.append(Cue(places.start, places.stop + year, Meaning("title")))
        covered = {
            cue_at[at].first for title in titles for at in range(title.first, title.stop) if at in cue_at
        }
        return kept, sorted(
            [*titles, *(cue for cue in cues if cue.first not in covered)], key=lambda cue: cue.first
        )

    def _is_title(self, one: Found, places: range, words: Words, cue_at: dict[int, Cue]) -> bool:
        if any(at not in cue_at and words.plain[at] not in FILLERS | known_words() for at in places):
            return True
        rivals = [cue_at[at] for at in places if at in cue_at]
        if not rivals:
            return True
        if any(cue.meaning.kind == "person" and cue.stop - cue.first > 1 for cue in rivals):
            return any(at not in cue_at for at in places)
        if rivals[0].first < places.start or rivals[-1].stop > places.stop:
            return False
        is_slip = words.typed[places.start] != words.plain[places.start] and len(places) == 1
        if is_slip and key_of(one.raw_title) != key_of(self._artefacts.items[one.item_id].title):
            return False
        before = words.plain[places.start - 1] if places.start else ""
        if len(places) > 1 and words.is_capitalised(places[-1]) and before not in ("a", "an"):
            return True
        return one.item_id in self._artefacts.widely_liked and before not in _NO_TITLE_AFTER


def _intent(words: Sequence[str]) -> Intent:
    return cast(Intent, classify("intent", message_features(words)))


class _Message:
    """A message in which each list of cues, such as "horror, war or 80s action", has become one mark."""

    def __init__(self, words: Words, cues: Sequence[Cue], vocabulary: Vocabulary) -> None:
        self._words, self._cues, self._vocabulary = words, cues, vocabulary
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
            self.marked.append(_MARKS.get(listed[0].meaning.kind, WISH) if listed else words.plain[at])
            at = listed[-1].stop if listed else at + 1

    def statements(self) -> Iterator[Statement]:
        judged, stance = [], "want"
        for listed in self._lists:
            kind = listed[0].meaning.kind
            if kind != "title":
                read = classify(
                    _MODELS.get(kind, "wish"), clause_features(self.marked, self._place_of[listed[0].first])
                )
                read = stance if read == "same" else read
                stance = stance if kind in _MODELS else read
                judged += [(cue, cast(Stance, read), listed) for cue in listed if read != "none"]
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
            joint = self._joint(cue, stance, last.get(part))
            made = list(self._made(cue, Statement(stance, part, value, joint)))
            self.phrases.append(
                Phrase(*span, part, tuple(each.value for each in made if each.part == part), is_wish)
            )
            if is_wish and made:
                last[part] = cue, stance
            yield from made

    def read_leftovers(self, is_all: bool) -> None:
        """Notes what else was asked for. With `is_all`, nothing in the message was understood."""
        for typed, places in self.leftovers():
            at, words = self._place_of[places.start], self._words
            marked = [*self.marked[:at], WISH, *self.marked[at + len(places) :]]
            stance = classify("wish", clause_features(marked, at))
            before = next((word for word in reversed(marked[max(at - 3, 0) : at]) if word not in FILLERS), "")
            after = marked[at + 1] if at + 1 < len(marked) else ""
            is_name = words.is_name(places.start) or not all(
                self._vocabulary.is_word(words.plain[each]) for each in places
            )
            is_judged = CLASS_OF.get(after) in ("WAS", "IS") and words.is_capitalised(places.start)
            if (is_name and before in _BEFORE_TITLE) or (is_judged and (is_name or is_all)):
                self.unknown.append(typed)
            elif stance not in ("none", "lift") and (
                is_all
                or is_name
                or stance == "refuse"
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
            at for at, word in enumerate(words.typed) if at not in used and self._vocabulary.is_telling(word)
        )
        return [Phrase(*words.span(at, at + 1), None, (), True) for at in telling]

    def leftovers(self) -> Iterator[tuple[str, range]]:
        for places in self._words.leftovers(self._cues):
            if all(at in self._place_of for at in places):
                yield self._typed(places.start, places.stop), places

    def _made(self, cue: Cue, said: Statement) -> Iterator[Statement]:
        """What the catalogue can check of a statement."""
        kind, typed, facets = cue.meaning.kind, self._typed(cue.first, cue.stop), self._vocabulary.facets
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
            yield said._replace(stance="refuse" if refuses else "lift")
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
        if (
            said.value == "child"
            and cue not in aged
            and any(each.meaning.value != "child" for each in beside)
        ):
            return
        if said.value == "adult":
            is_alone = all(each.meaning.value == "adult" or each in beside for each in audiences)
            if said.stance == "want" and is_alone and not self._is_speaker(cue):
                yield Statement("lift", "audience", None)
        elif said.stance == "refuse":
            yield Statement("lift", "audience", None)
            if said.value == "child" and (genres := self._vocabulary.facets.childrens_genres):
                yield Statement("refuse", "genre", tuple(genres))
        else:
            yield said

    def _is_speaker(self, cue: Cue) -> bool:
        """To say one's own age is not to say that the child has left."""
        return not {"im", "am"}.isdisjoint(self._words.plain[max(cue.first - 2, 0) : cue.first])

    def _joint(self, cue: Cue, stance: Stance, last: tuple[Cue, Stance] | None) -> Joint:
        plain = self._words.plain
        if last is None:
            opener = next((word for word in plain if word not in STOPS and word not in ("oh", "ok")), "")
            if not _CHANGING.isdisjoint(plain) or cue.meaning.kind == "audience":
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
        if (last[1], stance) == ("love", "want") or not _CHANGING.isdisjoint(between):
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
