"""The local reader: it finds a message's cues, and classifiers say what their clauses make of them."""

from collections.abc import Sequence
from typing import cast

from crag_assets.linking.finder import Found
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.reading.classifier import (
    CLASS_OF,
    STOPS,
    TITLE,
    UNKNOWN,
    WORDS,
    classify,
    known_words,
    message_features,
)
from crag_assets.serving.reading.clauses import Clauses
from crag_assets.serving.reading.cues import Cue, Words
from crag_assets.serving.reading.leftovers import LeftoverReader
from crag_assets.serving.reading.lexicon import Lexicon, Meaning
from crag_assets.serving.reading.opinions import is_asked_about, own_attitudes
from crag_assets.serving.reading.places import Places, names_a_place
from crag_assets.serving.reading.reading import Notes, Reading
from crag_assets.serving.reading.statements import StatementReader
from crag_assets.serving.reading.titles import find_items
from crag_assets.serving.relatives import Relatives
from crag_assets.serving.request import Intent
from crag_assets.sources.spelling import key_of, word_set

_NO_TITLE_AFTER = word_set("a an some any my for from in of no")
_ASKING = word_set(
    "what whats who whos when where which why how is was does did tell describe explain summarize more"
)
_OCCASIONS = {key_of(each) for each in WORDS["phrases"]["occasions"].split(",")}
_BEFORE_OCCASION = word_set("for on at its this next before until")
_AFTER_OCCASION = word_set("coming near nearly almost tomorrow soon here approaching around party night")
_EDITION = word_set("version remake original film movie of the from")
_IS_LATEST = {"original": False, "old": False, "new": True, "remake": True, "reboot": True}
_TERSE = 7
"""In a message of up to this many words, any word that is not understood gets a note."""
_MOST_NOTES = 5


class LocalReader:
    def __init__(self, artefacts: Artefacts, lexicon: Lexicon, relatives: Relatives) -> None:
        self._artefacts, self._lexicon, self._relatives = artefacts, lexicon, relatives

    def read(self, text: str, places: Places, shown: frozenset[str]) -> Reading:
        """`places` is the last list, and `shown` all that has been offered."""
        words = Words(text, self._lexicon)
        # Small talk is not searched for titles, though there are films called More, Next and The Others.
        if (
            known_words().issuperset(set(words.plain) - STOPS)
            and not words.cues(None)
            and not names_a_place(text)
        ):
            intent = _intent(words.plain)
            if intent not in ("request", "question") and not any(map(words.is_name, range(len(words.plain)))):
                return Reading(text, intent, is_small_talk=True)
        clues = Clues(shown=shown, likes=self._artefacts.likes)
        spelt, found, notices = find_items(text, places, self._artefacts, clues)
        words = words if spelt == text else Words(spelt, self._lexicon)
        found = [one if one.item_id in shown else self._relatives.best_known(one, spelt) for one in found]
        found, cues = self._settled(words, found, words.cues(self._anchor(found, places)), shown)
        clauses, notes = Clauses(words, cues, self._lexicon), Notes()
        attitudes, leftovers = own_attitudes(clauses, found), LeftoverReader(clauses, notes)
        intent, statements = _intent(clauses.marked), list(StatementReader(clauses, notes).statements())
        if intent == "question" and (found or notices or not statements):
            stated = {
                one.item_id: each if abs(each) == 2 and not is_asked_about(one, spelt) else 0
                for one, each in zip(found, attitudes, strict=True)
            }
            unknown = [] if found else [name for name, _ in leftovers.phrases()]
            # To ask whether it suits a child is to say that there is one.
            young = [each for each in statements if each.part == "audience" and each.stance == "want"]
            return Reading(spelt, intent, found, stated, young, notices=notices, unknown_titles=unknown)
        leftovers.read(
            is_all=not found and not statements and intent == "request" and len(words.plain) <= _TERSE
        )
        has_opinion = any(abs(each) == 2 for each in attitudes) or (found and intent != "thanks")
        if intent != "restart" and (
            statements or has_opinion or notices or notes.unknown_titles or notes.unchecked
        ):
            intent = "request"
        return Reading(
            spelt,
            intent,
            found,
            dict(zip((one.item_id for one in found), attitudes, strict=True)),
            statements,
            notes.phrases,
            leftovers.hints(),
            [*notices, *dict.fromkeys(notes.notices)],
            [each for each in notes.unknown_titles[:_MOST_NOTES] if not self._is_listed(each)],
            notes.unchecked[:_MOST_NOTES],
        )

    def _is_listed(self, name: str) -> bool:
        """A name that was not taken for a title may still be one, and must not be called missing."""
        (item_id,) = self._artefacts.linker.link([name], [Clues()])
        return item_id is not None and key_of(self._artefacts.items[item_id].title) == key_of(name)

    def _anchor(self, found: Sequence[Found], places: Places) -> int | None:
        """The year from which "newer" and "older" count: that of the titles named, or else of the last list."""
        ids = [one.item_id for one in found] or [ids[0] for ids in places if ids]
        years = sorted(filter(None, (self._artefacts.items[each].year for each in ids)))
        return years[len(years) // 2] if years else None

    def _settled(
        self, words: Words, found: Sequence[Found], cues: list[Cue], shown: frozenset[str]
    ) -> tuple[list[Found], list[Cue]]:
        """The titles and the cues that are left once overlaps are settled. Each title also becomes a cue."""
        kept, titles = [], []
        cue_at = {at: cue for cue in cues for at in range(cue.first, cue.stop)}
        for one in found:
            places = words.places(one.start, one.end)
            if places and (one.item_id in shown or self._is_title(one, places, words, cue_at)):
                one, places = self._dated(one, places, words.plain)
                kept.append(one)
                titles.append(Cue(places.start, places.stop, Meaning("title")))
        covered = {
            cue_at[at].first for title in titles for at in range(title.first, title.stop) if at in cue_at
        }
        return kept, sorted(
            [*titles, *(cue for cue in cues if cue.first not in covered)], key=lambda cue: cue.first
        )

    def _dated(self, one: Found, places: range, plain: Sequence[str]) -> tuple[Found, range]:
        """A year or a word such as "original" beside a title picks a namesake, and joins the title's cue."""
        before = range(places.start - 1, max(places.start - 5, -1), -1)
        after = range(places.stop, min(places.stop + 2, len(plain)))
        for side in (before, after):
            at = next((at for at in side if plain[at] not in _EDITION), None)
            is_year = at is not None and len(plain[at]) == 4 and plain[at].isdecimal()
            if at is not None and is_year and (dated := self._relatives.of_year(one.item_id, int(plain[at]))):
                return one._replace(item_id=dated), range(min(at, places.start), max(at + 1, places.stop))
        for at in (*before[:1], *after[:1]):
            is_edition = plain[at] in _EDITION or plain[at - 1 : at] == ["the"]
            if plain[at] in _IS_LATEST and is_edition:
                edition = self._relatives.edition(one.item_id, _IS_LATEST[plain[at]])
                return one._replace(item_id=edition), range(min(at, places.start), max(at + 1, places.stop))
        return one, places

    def _is_title(self, one: Found, places: range, words: Words, cue_at: dict[int, Cue]) -> bool:
        """Whether the words are meant as this title, rather than as an occasion, a genre or a person."""
        if _is_occasion(one, places, words.plain):
            return False
        if any(at not in cue_at and words.plain[at] not in known_words() for at in places):
            return True
        rivals = [cue_at[at] for at in places if at in cue_at]
        if not rivals:
            return True
        if people := [cue for cue in rivals if cue.meaning.kind == "person" and cue.stop - cue.first > 1]:
            # A title as it is spelt outranks a name with a slip: Harry Potter is not Terry Potter.
            typed = key_of(one.raw_title)
            is_exact = typed in key_of(self._artefacts.items[one.item_id].title)
            is_slip = typed.removesuffix("s") not in key_of(people[0].meaning.value[0])
            return (is_exact and is_slip) or any(at not in cue_at for at in places)
        if rivals[0].first < places.start or rivals[-1].stop > places.stop:
            return False
        if words.plain[places[-1]] in ("movies", "films", "books") and not words.is_capitalised(places[-1]):
            return False  # "Scary movies" are not Scary Movie.
        is_slip = words.typed[places.start] != words.plain[places.start] and len(places) == 1
        if is_slip and key_of(one.raw_title) != key_of(self._artefacts.items[one.item_id].title):
            return False
        before = words.plain[places.start - 1] if places.start else ""
        if len(places) > 1 and words.is_capitalised(places[-1]) and before not in ("a", "an"):
            return True
        return one.item_id in self._artefacts.widely_liked and before not in _NO_TITLE_AFTER


def _is_occasion(one: Found, places: range, plain: Sequence[str]) -> bool:
    """Whether the title's words name an occasion, as in "Halloween is coming"."""
    return key_of(one.raw_title) in _OCCASIONS and not (
        _BEFORE_OCCASION.isdisjoint(plain[: places.start][-1:])
        and _AFTER_OCCASION.isdisjoint(plain[places.stop : places.stop + 2])
    )


def _intent(words: Sequence[str]) -> Intent:
    known = known_words()
    seen = [word if word in known or word in STOPS or word.isupper() else UNKNOWN for word in words]
    intent = classify("intent", message_features(seen))
    is_asking = "?" in words or any(
        word in _ASKING and (not at or words[at - 1] in STOPS | {TITLE, "and", "so", "ok"})
        for at, word in enumerate(words)
    )
    is_thanking = len(words) <= _TERSE or any(CLASS_OF.get(word) == "THANKS" for word in words)
    # These two get no list, so the classifier's word alone is not enough.
    is_unsure = (intent == "question" and not is_asking) or (intent == "thanks" and not is_thanking)
    return "request" if is_unsure else cast(Intent, intent)
