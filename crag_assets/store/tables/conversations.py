"""Long conversations as memories, the questions and cases put to them, and what a search finds."""

import pyarrow as pa

from crag_assets.store.schema import FLOAT, INT, TEXT, TEXTS, TIME, Column, Table
from crag_assets.store.tables.recommending import UTTERANCE
from crag_assets.store.tables.sources import DIALOGUE_ID

MEMORY_ID = Column("memory_id", TEXT, "The memory's id in `memories`.")
QUESTION_ID = Column("question_id", TEXT, "The question's id in `questions`.")
USER_ID = Column(
    "user_id", TEXT, "Whose memory it is; in a benchmark, the history that questions are put to."
)
SESSION_ID = Column("session_id", TEXT, "One sitting of a conversation, unique across users: `conv-26/D1`.")

ABSTENTION_CATEGORY = "abstention"

MEMORIES = Table(
    "memories",
    "One row per remembered turn of a conversation, each user's in the order they were said.",
    ("memory_id",),
    (
        Column("memory_id", TEXT, "The user's id, a slash and the source's id of the turn: `conv-26/D1:3`."),
        USER_ID,
        SESSION_ID,
        Column("position", INT, "How many of this user's memories come before it."),
        Column("speaker", TEXT, "Who said it."),
        Column("text", TEXT, "What was said."),
        Column("caption", TEXT, "What the picture shared in this turn shows; null without one."),
        Column("created_at", TIME, "When its session took place, where known."),
    ),
)

QUESTIONS = Table(
    "questions",
    "One row per question about a user's memories. A search may see only the first four columns.",
    ("question_id",),
    (
        Column("question_id", TEXT, "The user's id, a slash and the question's number: `conv-26/q0`."),
        USER_ID,
        Column("text", TEXT, "The question."),
        Column("asked_at", TIME, "When it is asked, where known."),
        Column("question_set", TEXT, "The set of chats that it belongs to, if the data has several."),
        Column("category", TEXT, "Its kind, such as `multi_hop`, `temporal`, `adversarial` or `abstention`."),
        Column("answer", TEXT, "The right answer; null for most adversarial questions."),
        Column("adversarial_answer", TEXT, "The wrong answer that an adversarial question invites."),
        Column(
            "evidence",
            TEXTS,
            "The memories that hold the answer, as `memory_id`s. Faulty ids are not mended, and match none.",
        ),
        Column(
            "evidence_sessions", TEXTS, "In LongMemEval, the sessions that hold the answer, as `session_id`s."
        ),
    ),
)

EVENT_LABELS = Table(
    "event_labels",
    "One row per event in a speaker's life that a session tells of. A label, never an input.",
    ("session_id", "speaker", "position"),
    (
        USER_ID,
        SESSION_ID,
        Column("speaker", TEXT, "Whose event it is."),
        Column("position", INT, "Order among this speaker's events of the session, from 0."),
        Column("text", TEXT, "The event."),
        Column("created_at", TIME, "When its session took place, where known."),
    ),
)

MEMORY_RETRIEVALS = Table(
    "memory_retrievals",
    "One row per memory that a system found for a question.",
    ("question_id", "rank"),
    (
        QUESTION_ID,
        Column("rank", INT, "Place in the list, from 1."),
        MEMORY_ID,
        Column("score", FLOAT, "The system's score; higher is better."),
    ),
    labels=("system",),
)

MEMORY_CASES = Table(
    "memory_cases",
    "One row per dialogue of a user with a history, cut just before the turn that names the target.",
    ("case_id",),
    (
        Column("case_id", TEXT, "The turn at the cut."),
        DIALOGUE_ID,
        Column("user_id", TEXT, "Who asks."),
        Column("context", pa.list_(UTTERANCE), "The turns before the cut: all that a model sees of them."),
        Column("named", TEXTS, "Items known to be named before the cut, which are never recommended."),
        Column("history", TEXTS, "The user's past items, oldest first: the memory."),
        Column("targets", TEXTS, "The items that the turn at the cut recommends. A label, never an input."),
    ),
)
