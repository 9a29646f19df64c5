"""Extracts mentions in the mode `odds`.

Text matching finds the candidate titles. The model is asked whether each doubtful one is really named, and for the
writer's attitude to each. Its answer is one token, whose probabilities are combined with text matching's
confidence.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from crag_assets.crag.few_shot import LONGEST_UTTERANCE, quoted
from crag_assets.crag.packs import SURE
from crag_assets.crag.prompting import one_line
from crag_assets.linking.attitude import found_attitudes, span_attitudes
from crag_assets.linking.finder import Found
from crag_assets.linking.linker import Linker
from crag_assets.linking.mentions import Mention, failure, match_mentions
from crag_assets.linking.namesakes import Clues
from crag_assets.llm.messages import Ask
from crag_assets.llm.odds import Odds, Question, ask_odds
from crag_assets.llm.usable import Outcome

POSSIBLE = 0.005
"""A match with a lower confidence than this is dropped without asking the model."""
_WEIGHT, _UNDECIDED = 0.9, -2.0
"""These are the weight of the model's log-odds, and their value when the model cannot tell. Both were fitted for
the embedded model. A large model is so confident that they hardly matter."""
_SURE_DISLIKE = 0.9
_ATTITUDES = {str(attitude + 3): attitude for attitude in range(-2, 3)}
"""The model answers from 1 to 5, since a minus sign would be a token of its own."""

# The trial is a message with known answers. Each of its titles is both a book and a film.
_TRIAL = "I loved Holes and hated Twilight. Is Emma any good? I have room for one more, and need help."
_NAMED, _NOT_NAMED = ("Holes", "Twilight", "Emma"), ("Room", "The Help", "Hamlet")


@dataclass(frozen=True)
class Questions:
    """Writes the one-token questions about a message. `kind` is the word for an item, such as `film`."""

    prompt: str
    kind: str

    def attitude(self, text: str, title: str) -> Question:
        scale = (
            f"Give the writer's attitude to a {self.kind} as one digit: 1 hates it, 2 dislikes it, "
            "3 only names it, 4 likes or suggests it, 5 loves it."
        )
        return Question(
            f"{self.prompt} {scale}", f'{quoted(text)}\n\nAttitude to "{one_line(title)}":', _ATTITUDES
        )

    def names(self, text: str, title: str) -> Question:
        question = f"Does the message mention the {self.kind} {one_line(title)}? Answer Yes or No."
        return Question(self.prompt, f"{quoted(text)}\n\n{question}")

    def trial(self) -> list[Question]:
        attitudes = [self.attitude(_TRIAL, title) for title in _NAMED[:2]]
        return [*attitudes, *(self.names(_TRIAL, title) for title in (*_NAMED, *_NOT_NAMED))]


class Match(NamedTuple):
    found: Found
    by_reader: int
    """This is the attitude according to the trained attitude reader, which needs no LLM."""
    questions: Sequence[Question]
    """The first asks for the attitude. For a doubtful match, a second asks whether the item is named. There are
    none if the match lies in the part of a long text that is cut from the prompt."""


def confirm_mentions(
    subjects: Sequence[str],
    texts: Sequence[str],
    linker: Linker,
    ask: Ask,
    questions: Questions,
    clues: Sequence[Clues],
) -> list[list[Mention]]:
    """Return each text's mentions. If the model gets the trial wrong, return those of text matching."""
    found = linker.find(texts, POSSIBLE, clues)
    if not any(found):
        return [[] for _ in texts]
    (trial,) = ask_odds(ask, [("trial", questions.trial())])
    if trial.status != "ok":
        return [[failure(ask.name, trial.status)] if row else [] for row in found]
    if not _passes_trial(trial.answers):
        return match_mentions(texts, linker, clues)
    matches = [_matches(*turn, linker, questions) for turn in zip(texts, found, strict=True)]
    asked = [[*chain.from_iterable(match.questions for match in row)] for row in matches]
    outcomes = ask_odds(ask, [*zip(subjects, asked, strict=True)])
    least = _log_odds(linker.config.min_confidence)
    return [
        _confirmed(row, each.answers, least, ask.name)
        if each.status == "ok"
        else [failure(ask.name, each.status)]
        for row, each in zip(matches, outcomes, strict=True)
    ]


def attitudes_by_odds(
    texts: Mapping[str, str], marked: Mapping[str, Sequence[Mention]], ask: Ask, questions: Questions
) -> list[Outcome[int]]:
    """Ask for the attitude to each mention that the data set marks. There is one outcome for each turn."""
    titles = {turn_id: [one.raw_title or "" for one in row] for turn_id, row in marked.items()}
    asked = [
        (turn_id, [questions.attitude(texts[turn_id], title) for title in row])
        for turn_id, row in titles.items()
    ]
    outcomes = []
    for (turn_id, row), each in zip(titles.items(), ask_odds(ask, asked), strict=True):
        by_reader = (_by_reader(texts[turn_id], title) for title in row)
        outcomes.append(Outcome(turn_id, [*map(_attitude, each.answers, by_reader)], each.status))
    return outcomes


def _matches(text: str, found: Sequence[Found], linker: Linker, questions: Questions) -> list[Match]:
    """Keep one match for each item: its first sure match, or else its most confident one."""
    likely = [one for one in found if one.confidence >= linker.config.min_confidence]
    # The attitude reader looks back only as far as the previous match. So the likely matches are read again by
    # themselves, or an unlikely match could hide the words that show their attitude.
    by_reader = dict(
        zip([*found, *likely], chain(*found_attitudes([text, text], [found, likely])), strict=True)
    )
    best: dict[str, Found] = {}
    for one in sorted(found, key=lambda one: -min(one.confidence, SURE)):
        best.setdefault(one.item_id, one)
    matches = []
    for one in sorted(best.values(), key=lambda one: one.start):
        asked = [questions.attitude(text, one.raw_title)]
        asked += [questions.names(text, linker.display(one.item_id))] if one.confidence < SURE else []
        matches.append(Match(one, by_reader[one], asked if one.end <= LONGEST_UTTERANCE else []))
    return matches


def _confirmed(
    matches: Sequence[Match], answers: Sequence[Odds | None], least: float, model: str
) -> list[Mention]:
    """Keep the matches whose log-odds, with the model's evidence added, reach `least`."""
    mentions, unread = [], iter(answers)
    for found, by_reader, questions in matches:
        attitude, named, *_ = *(next(unread) for _ in questions), None, None
        evidence = _WEIGHT * (_log_odds(named[1]) - _UNDECIDED) if named else 0
        if _log_odds(found.confidence) + evidence >= least:
            reader = model if attitude or named else "none"
            mentions.append(
                Mention(found.raw_title, found.item_id, _attitude(attitude, by_reader), reader, found.method)
            )
    return mentions


def _attitude(odds: Odds | None, by_reader: int) -> int | None:
    """Choose the attitude. A false dislike removes a target, so a dislike needs the attitude reader's agreement or
    a high probability."""
    if odds is None:
        return by_reader if by_reader < 0 else None
    dislikes = _dislike(odds) > (0.5 if by_reader < 0 else _SURE_DISLIKE)
    return int(max((-1, -2) if dislikes else (1, 0, 2), key=odds.__getitem__))


def _by_reader(text: str, title: str) -> int:
    start = text.find(title)
    return span_attitudes(text, [(start, start + len(title))])[0] if start >= 0 else 1


def _passes_trial(answers: Sequence[Any]) -> bool:
    loved, hated, *titles = answers
    named = [odds[1] for odds in titles]
    return _dislike(loved) < 0.5 < _dislike(hated) and min(named[: len(_NAMED)]) > max(named[len(_NAMED) :])


def _dislike(odds: Odds) -> float:
    return odds[-2] + odds[-1]


def _log_odds(probability: float) -> float:
    return math.log(max(probability, 1e-6) / max(1 - probability, 1e-6))
