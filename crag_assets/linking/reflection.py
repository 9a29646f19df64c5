"""Links extracted titles as CRAG does: two matches, and the LLM's verdict where they differ."""

import re
from collections.abc import Sequence
from functools import partial

from crag_assets.linking.config import ExtractionConfig
from crag_assets.linking.linker import Linker
from crag_assets.linking.mention import Mention, failure
from crag_assets.linking.prompts import Choice, reflection_request
from crag_assets.linking.replies import answers_by_title
from crag_assets.linking.spelling import ARTICLES, words_of
from crag_assets.llm.messages import Ask
from crag_assets.llm.usable import Outcome, Task, ask_in_parts

_VERDICT = re.compile(r"char|word|both|none", re.IGNORECASE)


def link_mentions(
    subjects: Sequence[str],
    texts: Sequence[str],
    extracted: Sequence[Sequence[Mention]],
    linker: Linker,
    ask: Ask,
    config: ExtractionConfig,
) -> list[list[Mention]]:
    """In thrifty mode, a title that is one of an item's names needs no verdict."""
    titles = list({mention.raw_title: None for row in extracted for mention in row if mention.raw_title})
    nearest = dict(zip(titles, linker.nearest(titles), strict=True))
    sure = dict(zip(titles, linker.link(titles), strict=True))
    thrifty = config.mode == "thrifty"

    def matched(mention: Mention) -> Mention:
        if mention.raw_title is None:
            return mention
        char, word = nearest[mention.raw_title]
        method = "both" if char == word else "char" if thrifty and sure[mention.raw_title] else None
        mention = mention._replace(char_item_id=char, word_item_id=word)
        return _decided(mention, method) if method else mention

    def choice(name: str) -> Choice:
        char, word = (linker.display(item_id) if item_id else "nothing" for item_id in nearest[name])
        # Left free, a very small model takes the match by words whatever it is: "Ray" for "Blu-ray".
        covers = set(words_of(name)) - ARTICLES <= set(words_of(word))
        return Choice(
            name, char, word, ("char",) if sure[name] else ("word", "none") if covers else ("none",)
        )

    rows = [list(map(matched, row)) for row in extracted]
    choices = [[choice(one.raw_title) for one in row if one.raw_title and not one.method] for row in rows]
    unsure = [number for number, row in enumerate(choices) if row]
    tasks = [
        Task(subjects[n], choices[n], partial(reflection_request, subjects[n], texts[n], config=config))
        for n in unsure
    ]
    for number, outcome in zip(unsure, ask_in_parts(ask, tasks, _verdicts), strict=True):
        rows[number] = _reflected(rows[number], outcome)
    return rows


def _verdicts(reply: str, choices: Sequence[Choice]) -> list[str | None]:
    found = map(_VERDICT.match, answers_by_title(reply, [choice.name for choice in choices]))
    return [verdict[0].lower() if verdict else None for verdict in found]


def _reflected(mentions: list[Mention], outcome: Outcome[str]) -> list[Mention]:
    """The few names that a reply may pass over are dropped."""
    if outcome.status != "ok":
        return [failure(mentions[0].extractor, outcome.status)]
    methods = (verdict or "none" for verdict in outcome.answers)
    return [mention if mention.method else _decided(mention, next(methods)) for mention in mentions]


def _decided(mention: Mention, method: str) -> Mention:
    item_id = {"word": mention.word_item_id, "none": None}.get(method, mention.char_item_id)
    return mention._replace(item_id=item_id, method=method if item_id else "none")
