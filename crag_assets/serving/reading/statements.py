"""Turns each cue of a message into statements: what is wanted, refused or taken back, and how wishes combine."""

from collections.abc import Iterator
from typing import cast

from crag_assets.serving.reading.classifier import (
    STOPS,
)
from crag_assets.serving.reading.clauses import BEFORE_TITLE, EITHER, PARTS, Clauses
from crag_assets.serving.reading.cues import Cue
from crag_assets.serving.reading.lexicon import Meaning
from crag_assets.serving.reading.reading import Notes, Phrase
from crag_assets.serving.request import Joint, Part, Stance, Statement
from crag_assets.sources.spelling import word_set

_MODELS = {"audience": "audience", "part": "part"}
_PASSING: dict[Stance, Stance] = {"love": "want", "hate": "refuse"}
"""Somebody else's taste counts only for this request, so it is not remembered."""
_ADDING = word_set("also too well both plus additionally still")
_ALONE = word_set("only just alone now")
_REFERRING = word_set("he she they hes shes theyre who whos all both")
_THIRD_PERSON = word_set("he she they hes shes theyre hell shell theyll him her them")
CHANGING = word_set("instead rather actually wait scratch forget nevermind changed switch nah")
"""Words that signal a change of mind."""


class StatementReader:
    """Reads one message. What the catalogue cannot check goes into the `notes`."""

    def __init__(self, clauses: Clauses, notes: Notes) -> None:
        self._clauses, self._notes = clauses, notes
        self._words, self._cues, self._lexicon = clauses.words, clauses.cues, clauses.lexicon

    def statements(self) -> Iterator[Statement]:
        judged, stance = [], "want"
        for listed in self._clauses.lists:
            kind = listed[0].meaning.kind
            if self._is_unknown_title(listed[0]):
                self._notes.unknown_titles.append(self._words.quoted(listed[0].first, listed[0].stop))
            elif kind != "title":
                read = self._clauses.stance(listed[0].first, _MODELS.get(kind, "wish"))
                read = stance if read == "same" else read
                stance = stance if kind in _MODELS else read
                read = "none" if read in _PASSING and self._is_aspect(listed[-1]) else read
                judged += [(cue, cast(Stance, read), listed) for cue in listed if read != "none"]
        plain = self._words.plain
        pronouns = ("him", "her", *(("he", "she") if "be" in plain and not self._cues else ()))
        if any(word in pronouns and self._clauses.stance(at) == "lift" for at, word in enumerate(plain)):
            yield Statement("lift", "person", None)
        last: dict[Part, tuple[Cue, Stance]] = {}
        for cue, stance, listed in sorted(judged, key=lambda each: each[1] != "love"):
            kind, value = cue.meaning
            part, is_wish = PARTS.get(kind), stance in ("want", "love")
            place = listed.index(cue)
            if not is_wish and stance != "lift" and place and listed[place - 1].stop == cue.first:
                continue  # "No romantic comedies" leaves the other comedies.
            span = self._words.span(cue.first, cue.stop)
            if part is None:
                self._notes.phrases.append(Phrase(*span, None, (), is_wish))
                if kind == "part":
                    yield Statement("lift", value, None)
                elif stance != "lift":
                    self._notes.unchecked.append(self._words.quoted(cue.first, cue.stop))
                continue
            if is_wish and (first := self._other_choice(cue, last)):
                self._notes.phrases.append(Phrase(*span, None, (), False))
                self._notes.notices.append(
                    f"A list cannot follow either “{self._words.quoted(first.first, first.stop)}” or "
                    f"“{self._words.quoted(cue.first, cue.stop)}”, so this follows the first. "
                    "For the other, start over."
                )
                continue
            joint = self._joint(cue, stance, last.get(part)) if is_wish else "instead"
            own = _PASSING.get(stance, stance) if self._clauses.other_subject(listed[0].first) else stance
            made = list(self._made(cue, Statement(own, part, value, joint)))
            self._notes.phrases.append(
                Phrase(*span, part, tuple(each.value for each in made if each.part == part), is_wish)
            )
            if is_wish and made:
                last[part] = cue, stance
            yield from made

    def _is_aspect(self, cue: Cue) -> bool:
        """Whether a genre's word is said of an earlier title, as in "loved the music", and so states no taste."""
        plain = self._words.plain
        return (
            cue.meaning.kind in ("genre", "narrower")
            and any(each.meaning.kind == "title" and each.first < cue.first for each in self._cues)
            and plain[cue.first - 1] in ("the", "its")
            and STOPS.issuperset(plain[cue.stop : cue.stop + 1])
        )

    def _other_choice(self, cue: Cue, last: dict[Part, tuple[Cue, Stance]]) -> Cue | None:
        """The wish of another part to which this is an alternative: "a western or something with Brad Pitt"."""
        earlier = [each for each in self._cues if each.stop <= cue.first][-1:]
        for part, (other, _) in last.items():
            parts = {part, PARTS[cue.meaning.kind]}
            between = self._words.plain[other.stop : cue.first]
            is_either = "or" in between[:2] and STOPS.isdisjoint(between[1:])
            if [other] == earlier and is_either and len(parts) == 2 and "audience" not in parts:
                return other
        return None

    def _made(self, cue: Cue, said: Statement) -> Iterator[Statement]:
        """The statements that the catalogue can check, out of what was `said` of this cue."""
        kind, typed, facets = cue.meaning.kind, self._words.quoted(cue.first, cue.stop), self._lexicon.facets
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
                self._notes.notices.append(
                    "The catalogue does not record violence, so the genres that often have it are left out."
                )
        elif (
            not said.value
            or kind == "violence"
            or (kind == "narrower" and refuses)
            or (kind == "period" and not facets.newest_year)
        ):
            self._notes.unchecked += [typed] * (said.stance != "lift")
        else:
            yield said._replace(stance="want") if kind == "narrower" and said.stance == "love" else said

    def _audience(self, cue: Cue, said: Statement) -> Iterator[Statement]:
        """The statements about who watches. A stated age outranks "son", and a child outranks an adult."""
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
        """Whether a year is meant as a title, as in "I loved 1917"."""
        plain = self._words.plain
        is_year = cue.meaning.kind == "period" and cue.stop - cue.first == 1 and plain[cue.first].isdigit()
        is_last = cue.stop == len(plain) or plain[cue.stop] in STOPS | {"but", "and"}
        return is_year and is_last and cue.first > 0 and plain[cue.first - 1] in BEFORE_TITLE - {"to", "as"}

    def _is_only_audience(self, cue: Cue) -> bool:
        """Whether only adults are left. To say one's own age, or that adults watch too, does not mean that."""
        plain = self._words.plain
        spoken_of = (
            self._clauses.word_at[at] for at, word in enumerate(self._clauses.marked) if word in _THIRD_PERSON
        )
        if any(self._clauses.stance(at, "audience") != "lift" for at in spoken_of):
            return False  # "For adults, but she's watching"
        near = plain[max(cue.first - 2, 0) : cue.first + 2]
        is_meant = "for" in near or not (_ALONE | CHANGING).isdisjoint(plain)
        return is_meant and {"im", "am"}.isdisjoint(near) and _ADDING.isdisjoint(plain)

    def _joint(self, cue: Cue, stance: Stance, last: tuple[Cue, Stance] | None) -> Joint:
        """How this wish combines with earlier ones. `last` is the message's previous wish of the same part."""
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
            listed = next(each for each in self._clauses.lists if cue in each)
            between = plain[listed[0].first : listed[-1].stop]
            are_kinds = cue.meaning.kind == "period" or (
                cue.meaning.kind == "genre" and plain[cue.stop - 1].endswith("s")
            )
            if are_kinds and None not in cue.meaning.value:
                return "or"
        return "or" if not EITHER.isdisjoint(between) or (stance == "love" and between) else "and"
