"""The part of the conversations, questions and cases that the LLM stages get."""

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.evaluate.sampling import sample_ids, sample_rows
from crag_assets.store.columns import among, column, records
from crag_assets.store.tables.conversations import MEMORY_CASES

_CURE = "Raise memory.conversations or memory.sessions, or take the task out of memory.tasks."


def first_memories(memories: pd.DataFrame, conversations: int | None, sessions: int | None) -> pd.DataFrame:
    firsts = memories.drop_duplicates("session_id")
    firsts = firsts[among(firsts["user_id"], firsts["user_id"].unique()[:conversations])]
    if sessions is not None:
        firsts = firsts.groupby("user_id").head(sessions)
    return rows_with(memories, firsts, "session_id")


def sample_questions(
    questions: pd.DataFrame, memories: pd.DataFrame, kept: pd.DataFrame, n: int | None, seed: int
) -> pd.DataFrame:
    """Where a conversation was cut short, only the questions whose evidence all lies before the cut."""
    known = set(column(kept, "memory_id"))
    cut = {user for name, user in records(memories, "memory_id", "user_id") if name not in known}
    answerable = [
        name
        for name, user, evidence in records(questions, "question_id", "user_id", "evidence")
        if user not in cut or (evidence and known.issuperset(evidence))
    ]
    if not answerable:
        raise CragError(f"No question is about the sessions that the LLM stages get. {_CURE}")
    return questions[among(questions["question_id"], sample_ids(answerable, n, seed))]


def sample_sessions(kept: pd.DataFrame, labels: pd.DataFrame, n: int | None, seed: int) -> pd.DataFrame:
    """The memories of `n` sessions that have event labels."""
    labelled = rows_with(kept, labels, "session_id")
    if labelled.empty:
        raise CragError(f"None of the sessions that the LLM stages get has an event_summary. {_CURE}")
    return sample_rows(labelled, "session_id", n, seed)


def rows_with(rows: pd.DataFrame, others: pd.DataFrame, key: str) -> pd.DataFrame:
    return rows[among(rows[key], others[key])]


def sample_cases(cases: pd.DataFrame, n: int | None, seed: int, max_history: int | None) -> pd.DataFrame:
    chosen = sample_rows(cases, "case_id", n, seed)
    newest = [history[-max_history:] if max_history else history for history in column(chosen, "history")]
    return MEMORY_CASES.frame(chosen.assign(history=newest))
