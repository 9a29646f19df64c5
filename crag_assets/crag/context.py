"""The stages in which a model reads the dialogue of each query, to find the likes that CRAG retrieves from."""

from dataclasses import replace
from functools import cache

import pandas as pd

from crag_assets.crag.extract import ExtractionConfig, read_attitudes, read_mentions
from crag_assets.crag.fallback import unfit_notice
from crag_assets.dialogue.contexts import make_query, said_by_turn
from crag_assets.dialogue.query import Query, Utterance, queries_frame, read_queries
from crag_assets.linking.linker import Linker
from crag_assets.linking.mentions import Mention, mentions_frame, turn_columns
from crag_assets.llm.messages import Ask
from crag_assets.store.columns import among
from crag_assets.store.output import Output
from crag_assets.store.tables.sources import MENTIONS


def extract_mentions(turns: pd.DataFrame, linker: Linker, ask: Ask, config: ExtractionConfig) -> pd.DataFrame:
    """Return the mentions and attitudes that the model finds. A title that could not be linked has no item."""
    turn_ids, texts, clues = turn_columns(turns)
    return mentions_frame(turn_ids, read_mentions(texts, linker, ask, config, turn_ids, clues))


def judge_attitudes(
    turns: pd.DataFrame, marks: pd.DataFrame, ask: Ask, config: ExtractionConfig
) -> pd.DataFrame:
    """Add the model's attitudes to the mentions that the data set marks in these turns."""
    texts = dict(zip(*turn_columns(turns)[:2], strict=True))
    marked: dict[str, list[Mention]] = {}
    for row in MENTIONS.conform(marks[among(marks["turn_id"], texts)]).to_pylist():
        marked.setdefault(row["turn_id"], []).append(Mention(*(row[name] for name in Mention._fields)))
    rows = read_attitudes(texts, marked, ask, config)
    return mentions_frame(list(rows), list(rows.values()))


def context_turns(queries: pd.DataFrame) -> pd.DataFrame:
    """Return each distinct turn of the queries' dialogues.

    A query records only the time of its last turn. So each turn takes the time of the shortest query that includes
    it.
    """
    asked = read_queries(queries)
    said = {each.turn_id: each for query in asked for each in query.context}
    longest_first = sorted(asked, key=lambda query: -len(query.context))
    times = {each.turn_id: query.created_at for query in longest_first for each in query.context}
    rows = [(turn_id, each.text, each.item_ids, times[turn_id]) for turn_id, each in said.items()]
    return pd.DataFrame(rows, columns=["turn_id", "text", "item_ids", "created_at"])


def read_context(queries: pd.DataFrame, linker: Linker, ask: Ask, config: ExtractionConfig) -> Output:
    """Find the mentions in the queries' dialogues, for a data set that marks none."""
    mentions = extract_mentions(context_turns(queries), linker, ask, config)
    failed_trial = config.mode == "odds" and set(mentions["extractor"]) == {"none"}
    return Output(mentions, unfit_notice(ask) if failed_trial else {})


def judge_context(
    queries: pd.DataFrame, marks: pd.DataFrame, ask: Ask, config: ExtractionConfig
) -> pd.DataFrame:
    """Find the attitudes in the queries' dialogues, for a data set that marks its mentions."""
    return judge_attitudes(context_turns(queries), marks, ask, config)


def reread_queries(queries: pd.DataFrame, mentions: pd.DataFrame, threshold: int) -> pd.DataFrame:
    """Rebuild the queries from the model's mentions. A query fails if any turn of its dialogue failed."""
    said = said_by_turn(mentions)
    unread = mentions[mentions["status"] != "ok"]
    statuses = dict(zip(unread["turn_id"], unread["status"], strict=True))

    @cache
    def utterance(turn_id: str, is_seeker: bool, text: str) -> Utterance:
        attitudes = said.get(turn_id, {})
        return Utterance(turn_id, is_seeker, text, list(attitudes), list(attitudes.values()))

    def reread(query: Query) -> Query:
        context = [utterance(each.turn_id, each.is_seeker, each.text) for each in query.context]
        read = make_query(query.turn_id, context, threshold)
        status = next((statuses[each.turn_id] for each in context if each.turn_id in statuses), "ok")
        return replace(query, context=context, named=read.named, liked=read.liked, status=status)

    return queries_frame([reread(query) for query in read_queries(queries)])
