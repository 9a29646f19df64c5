"""Reads mentions and attitudes from plain texts. Nothing here needs pandas."""

from collections.abc import Sequence
from functools import partial

from crag_assets.linking.answers import answer_pairs, extracted
from crag_assets.linking.attitude import may_be_unfavourable, rule_attitudes
from crag_assets.linking.config import ExtractionConfig
from crag_assets.linking.finder import Found
from crag_assets.linking.linker import Linker
from crag_assets.linking.mention import Mention, failure, once_each
from crag_assets.linking.namesakes import NO_CLUES, Clues
from crag_assets.linking.prompts import attitude_request, extraction_request, shown
from crag_assets.linking.reflection import link_mentions
from crag_assets.linking.replies import answers_by_title, parse_score
from crag_assets.linking.spelling import key_of
from crag_assets.linking.thrift import UNSURE, ask_in_packs, evident_attitude
from crag_assets.llm.messages import Ask
from crag_assets.llm.usable import Task, ask_in_parts, ask_whole


def match_mentions(
    texts: Sequence[str], linker: Linker, attitudes: bool = False, clues: Sequence[Clues] = ()
) -> list[list[Mention]]:
    """Each text's mentions, with no LLM. Rules read a plain dislike; with `attitudes`, the others too."""
    return [
        _matched(row, [one if attitudes or one < 0 else None for one in rule_attitudes(text, row)])
        for text, row in zip(texts, linker.find(texts, clues=clues), strict=True)
    ]


def read_mentions(
    texts: Sequence[str],
    linker: Linker,
    ask: Ask,
    config: ExtractionConfig,
    subjects: Sequence[str] = (),
    clues: Sequence[Clues] = (),
) -> list[list[Mention]]:
    """Each text's mentions, as the LLM reads them. `subjects` name the texts in the record of LLM calls."""
    subjects = subjects or [str(number) for number in range(len(texts))]
    clues = clues or [NO_CLUES] * len(texts)
    rows: list[list[Mention]] = [[] for _ in texts]
    asked = [number for number, text in enumerate(texts) if key_of(shown(text))]
    if config.mode == "thrifty":
        found = linker.find(texts, UNSURE, clues)
        evident = {n: evident_attitude(texts[n], found[n], linker.index.rarities) for n in asked}
        for number, attitude in evident.items():
            if attitude is not None:
                rows[number] = _matched(found[number], [attitude] * len(found[number]))
        asked = [number for number in asked if evident[number] is None]
    subjects, wanted = [subjects[n] for n in asked], [texts[n] for n in asked]
    requests = [extraction_request(*turn, config) for turn in zip(subjects, wanted, strict=True)]
    replies = None
    if config.mode == "thrifty":
        replies = ask_in_packs(requests, wanted, [found[n] for n in asked], linker, ask, config)
    outcomes = ask_whole(ask, requests, lambda reply, _: answer_pairs(reply), replies)
    titles = [
        extracted(text, outcome, ask.name, linker.index.rarities)
        for text, outcome in zip(wanted, outcomes, strict=True)
    ]
    linked = link_mentions(subjects, wanted, titles, linker, ask, config, [clues[n] for n in asked])
    for number, row in zip(asked, linked, strict=True):
        rows[number] = once_each(row)
    return rows


def read_attitudes(
    subjects: Sequence[str],
    texts: Sequence[str],
    marked: Sequence[Sequence[Mention]],
    ask: Ask,
    config: ExtractionConfig,
) -> list[list[Mention]]:
    """The marked mentions of each text, with attitudes. The few that a reply may pass over have none.

    Thrifty mode takes a text with no unfavourable word as liking, and does not ask.
    """
    rows = [[mention._replace(attitude=1) for mention in row] for row in marked]
    asked = [at for at, text in enumerate(texts) if config.mode == "faithful" or may_be_unfavourable(text)]
    titles = [[mention.raw_title or "" for mention in row] for row in marked]
    tasks = [
        Task(subjects[at], titles[at], partial(attitude_request, subjects[at], texts[at], config=config))
        for at in asked
    ]
    for at, outcome in zip(asked, ask_in_parts(ask, tasks, _attitudes), strict=True):
        judged = [one._replace(attitude=read) for one, read in zip(marked[at], outcome.answers, strict=True)]
        rows[at] = judged if outcome.status == "ok" else [failure(marked[at][0].extractor, outcome.status)]
    return rows


def _attitudes(reply: str, titles: Sequence[str]) -> list[int | None]:
    return list(map(parse_score, answers_by_title(reply, titles)))


def _matched(found: Sequence[Found], attitudes: Sequence[int | None]) -> list[Mention]:
    return once_each(
        [
            Mention(one.raw_title, one.item_id, attitude, "none", one.method)
            for one, attitude in zip(found, attitudes, strict=True)
        ]
    )
