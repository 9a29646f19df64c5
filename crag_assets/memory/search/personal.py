"""The direction, among a model's vectors, in which statements about oneself differ from impersonal requests."""

from weakref import WeakKeyDictionary

import numpy as np

from crag_assets.llm.embedder import Embedder
from crag_assets.retrievers.vectors import Vectors

_PERSONAL = (
    "I prefer quiet places.",
    "I really dislike crowded events.",
    "I always want short answers.",
    "I avoid anything with sugar.",
    "Always give me examples when I ask about history.",
)
_IMPERSONAL = (
    "What is the capital of Peru?",
    "Write a poem about the sea.",
    "Explain how vaccines work.",
    "Give me ten ideas for a blog post.",
)
"""These examples are model-written. A multilingual embedding model carries them over to its other languages."""
_directions: WeakKeyDictionary[Embedder, Vectors] = WeakKeyDictionary()


def personal_direction(embedder: Embedder) -> Vectors:
    """A memory's product with it is high when someone tells of their own tastes or life."""
    if embedder not in _directions:
        told, asked = (
            [one.pooled for one in embedder.embed_tokens(some)] for some in (_PERSONAL, _IMPERSONAL)
        )
        _directions[embedder] = np.mean(told, axis=0) - np.mean(asked, axis=0)
    return _directions[embedder]
