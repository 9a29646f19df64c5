"""Asks questions that one token answers, and reads the model's probability for each answer in place of its text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from crag_assets.llm.messages import Ask, Reply, Request, Token
from crag_assets.llm.usable import Outcome, ask_each, too_many_unanswered

Answers = Mapping[str, float]
"""This maps each word that answers a question, in lower case, to the number that it stands for."""
Odds = dict[float, float]
"""This maps each of those numbers to its probability. The probabilities add up to one."""
YES_OR_NO: Answers = {"yes": 1, "no": 0}

_LEAST_SHARE = 0.01
"""If all the answers together have a lower probability than this, the model did not answer the question."""


class Question(NamedTuple):
    instruction: str
    text: str
    """The part that differs between a subject's questions comes last, so that a server can reuse the shared prefix."""
    answers: Answers = YES_OR_NO


def word_of(token: str) -> str:
    """Normalise a token. Some servers write its leading space as the tokenizer's own marker."""
    return token.strip().lstrip("▁Ġ").lower()


def odds_of(token: Token, answers: Answers) -> Odds | None:
    odds = dict.fromkeys(answers.values(), 0.0)
    for text, probability in token.likeliest.items():
        if (word := word_of(text)) in answers:
            odds[answers[word]] += probability
    total = sum(odds.values())
    return {answer: share / total for answer, share in odds.items()} if total >= _LEAST_SHARE else None


def expected(odds: Odds) -> float:
    return sum(answer * probability for answer, probability in odds.items())


def ask_odds(ask: Ask, questions: Sequence[tuple[str, Sequence[Question]]]) -> list[Outcome[Odds]]:
    """Send one request for each question, and return one outcome for each pair of a subject and its questions."""
    asked = [(subject, each) for subject, own in questions for each in own]
    requests = [
        Request(subject, (("system", each.instruction), ("user", each.text)), max_tokens=1, odds=True)
        for subject, each in asked
    ]

    def read(reply: Reply, at: int) -> Odds | None:
        return odds_of(reply.tokens[0], asked[at][1].answers)

    singles = iter(ask_each(replace(ask, count=lambda _: None), requests, read))
    outcomes = [_joined(subject, [*islice(singles, len(own))]) for subject, own in questions]
    ask.count(outcomes)
    return outcomes


def _joined(subject: str, singles: Sequence[Outcome[Odds]]) -> Outcome[Odds]:
    rejected = [reply for each in singles for reply in each.rejected]
    lost = [each for each in singles if each.status != "ok"]
    if too_many_unanswered(len(lost), len(singles)):
        return Outcome(subject, [None] * len(singles), lost[0].status, lost[0].cause, rejected)
    return Outcome(subject, [each.answer for each in singles], rejected=rejected)
