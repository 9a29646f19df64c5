"""Asks a model to score candidate items for a dialogue, which both reflection and reranking do.

In thrifty mode, one request covers the largest `k`, or all the titles that any variant lists, and the reply refers
to candidates by number. Each candidate keeps the first score that it was given, so results can depend on what ran
earlier in the same home. Exported replies reproduce them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from crag_assets.crag.prompting import Prompt, any_of, one_line, request, system_message, transcript
from crag_assets.crag.replies import SEPARATOR, parse_score
from crag_assets.crag.score_replies import parse_numbered_scores, parse_title_scores
from crag_assets.dialogue.lists import Entry, Listing, Listings
from crag_assets.dialogue.query import Query
from crag_assets.llm.messages import Ask, Request
from crag_assets.llm.odds import YES_OR_NO, Question, ask_odds
from crag_assets.llm.usable import Outcome, Task, ask_in_parts, too_many_unanswered
from crag_assets.store.schema import FLOAT, Column

PROBABILITY = Column("probability", FLOAT, "In the mode `odds`, the model's probability of yes against no.")

_PASSED_OVER = "passed over"
"""This is stored in place of a score for a candidate that the reply skipped."""


class Candidate(NamedTuple):
    title: str
    about: str = ""
    """This describes the item in the prompt, after its title."""


def judge_lists(
    queries: Sequence[Query],
    lists: Listings,
    candidate: Callable[[Entry], Candidate],
    with_score: Callable[[Entry, int | None], Entry],
    ask: Ask,
    prompt: Prompt,
    scale: range,
) -> Listings:
    """Score every entry of each turn's list on the `scale`. A turn that failed earlier stays failed."""
    candidates = [[*map(candidate, lists[query.turn_id].entries)] for query in queries]
    judge = _by_odds if prompt.mode == "odds" else _by_writing
    outcomes: list[Outcome[Any]] = judge(queries, candidates, ask, prompt, scale)

    def scored(entry: Entry, answer: Any) -> Entry:
        yes = answer[1] if isinstance(answer, dict) else None
        score = answer if yes is None else scale[round(yes * (len(scale) - 1))]
        return with_score(entry, score)._replace(probability=yes)

    judged = {}
    for query, outcome in zip(queries, outcomes, strict=True):
        entries, earlier = lists[query.turn_id]
        status = outcome.status if earlier == "ok" else earlier
        judged[query.turn_id] = Listing(
            [*map(scored, entries, outcome.answers)] if status == "ok" else (), status
        )
    return judged


def _by_odds(
    queries: Sequence[Query],
    candidates: Sequence[Sequence[Candidate]],
    ask: Ask,
    prompt: Prompt,
    scale: range,
) -> list[Outcome[Any]]:
    """Ask yes or no about each candidate. A model may answer on the instruction's scale, where above 0 is yes."""
    answers = {**YES_OR_NO, "-": 0, **{str(score): int(score > 0) for score in scale}}
    instruction, questions = system_message(prompt, "Answer Yes or No."), []
    for query, own in zip(queries, candidates, strict=True):
        dialogue = transcript(query, prompt.max_chars)
        texts = (f'{dialogue}\n\nIs "{_line_of(each)}" a good candidate? Answer Yes or No.' for each in own)
        questions.append((query.turn_id, [Question(instruction, text, answers) for text in texts]))
    return ask_odds(ask, questions)


def _by_writing(
    queries: Sequence[Query],
    candidates: Sequence[Sequence[Candidate]],
    ask: Ask,
    prompt: Prompt,
    scale: range,
) -> list[Outcome[int]]:
    """Ask for all of a turn's scores in one written reply."""
    tasks = [
        Task(query.turn_id, own, partial(_request, query, prompt, scale))
        for query, own in zip(queries, candidates, strict=True)
    ]

    def read(reply: str, candidates: Sequence[Candidate]) -> list[int | None]:
        return parse_title_scores(reply, [each.title for each in candidates], scale)

    return _judge_thriftily(ask, tasks, scale) if prompt.mode == "thrifty" else ask_in_parts(ask, tasks, read)


def _judge_thriftily(ask: Ask, tasks: Sequence[Task[Candidate]], scale: range) -> list[Outcome[int]]:
    """Cache each candidate's score separately, so that a longer list later asks only about its new candidates."""
    keys = list(map(_score_keys, tasks))
    recalled = iter(ask.recall([key for row in keys for key in row]))
    known = [[reply.text if (reply := next(recalled)) else None for _ in row] for row in keys]
    wanted = list(map(_unscored, known))
    asked = [
        task._replace(parts=[task.parts[at] for at in row]) for task, row in zip(tasks, wanted, strict=True)
    ]
    outcomes = ask_in_parts(ask, asked, lambda reply, parts: parse_numbered_scores(reply, len(parts), scale))
    for index, outcome in enumerate(outcomes):
        scores = [parse_score(text or "", scale) for text in known[index]]
        if outcome.status == "ok":
            for at, score in zip(wanted[index], outcome.answers, strict=True):
                scores[at] = score
                ask.remember(keys[index][at], _PASSED_OVER if score is None else str(score))
        outcome.answers = scores
    return outcomes


def _unscored(known: Sequence[str | None]) -> list[int]:
    """Return the positions with no stored score. Skipped candidates are asked about again only if they are many."""
    lacking = (None, _PASSED_OVER) if too_many_unanswered(known.count(_PASSED_OVER), len(known)) else (None,)
    return [at for at, text in enumerate(known) if text in lacking]


def _score_keys(task: Task[Candidate]) -> list[Request]:
    """Return a request for each candidate, which serves as the cache key of its score and is never sent."""
    stem = task.write(()).messages
    return [Request(task.subject, (*stem, ("user", _line_of(each)))) for each in task.parts]


def _line_of(candidate: Candidate) -> str:
    return one_line(f"{candidate.title} | {candidate.about}" if candidate.about else candidate.title)


def _request(query: Query, prompt: Prompt, scale: range, candidates: Sequence[Candidate]) -> Request:
    if prompt.mode == "thrifty":
        form = "Reply with one line per candidate, as number:score, and nothing else."
        lines = [f"{number}. {_line_of(each)}" for number, each in enumerate(candidates, 1)]
        starts = [f"{number}:" for number in range(1, len(lines) + 1)]
        max_tokens = 64 + 8 * len(lines)
    else:
        form = "Reply with one line per candidate, in the order given, as title####score, and nothing else."
        lines = list(map(_line_of, candidates))
        starts = [one_line(each.title) + SEPARATOR for each in candidates]
        max_tokens = max(512, 25 * len(lines))
    root = " ".join(f'{any_of([start])} score "\\n"' for start in starts)
    grammar = f"root ::= {root}\nscore ::= {any_of(map(str, scale))}"
    return request(query, prompt, form, "Candidates:\n" + "\n".join(lines), max_tokens, grammar)
