"""Where a request's answer is computed: on the event loop, or in a thread."""

from collections.abc import Sequence

from starlette.concurrency import run_in_threadpool

from crag_assets.serving.answer import Answer
from crag_assets.serving.recommender import Recommender
from crag_assets.serving.web.bodies import Message

_QUICK_SYSTEMS = ("ranker", "ease", "popularity")
"""These wait for no model, no network and no code of a user's."""
_QUICK_CHARS = 5000


async def answer_to(
    recommender: Recommender, messages: Sequence[Message], n: int, user: str | None
) -> Answer:
    """Handing an answer to a thread costs more than all the rest of HTTP. So only one that may take long gets
    a thread, such as an LLM's, or one with a user's memory, which may have to wait for its file."""
    # An assistant's message with no text only calls a tool.
    said = [
        {"role": each.role, "content": each.text} for each in messages if each.text or each.role == "user"
    ]
    is_quick = user is None and not recommender.model and recommender.system in _QUICK_SYSTEMS
    if is_quick and sum(len(each["content"]) for each in said) <= _QUICK_CHARS:
        return recommender.recommend(said, n)
    return await run_in_threadpool(recommender.recommend, said, n, user=user)
