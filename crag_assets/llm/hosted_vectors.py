"""Fetches embeddings from an OpenAI-compatible endpoint."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crag_assets.chunks import chunks
from crag_assets.errors import CragError
from crag_assets.llm.budget import Charge, most_tokens
from crag_assets.llm.client import Client, Payload
from crag_assets.llm.concurrency import WorkerPool
from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.faults import Fault
from crag_assets.llm.prices import counted_price
from crag_assets.llm.sender import Sender
from crag_assets.llm.usage import read_usage

_TEXTS_PER_REQUEST = 32
_LONGEST_TEXT = 8000
"""Texts are cut to this many bytes, which keeps within OpenAI's 8,192 tokens a text and 300,000 a request."""


def fetch_vectors(
    sender: Sender, config: EmbeddingConfig, texts: dict[str, str], store: Callable[[list[str], Any], None]
) -> None:
    """Store a vector for every text, or raise. A search with missing vectors would silently give wrong results."""
    price = counted_price(config)

    async def send(client: Client, keys: list[str], pool: WorkerPool[list[str]]) -> None:
        inputs = [_acceptable(texts[key]) for key in keys]
        payload = Payload(
            {"model": config.name, "input": inputs, "encoding_format": "float"},
            Charge.of(price, most_tokens(inputs), 0),
            lambda body: Charge.of(price, sum(read_usage(body)[:2]) or most_tokens(inputs) // 2, 0),
        )
        try:
            body, _ = await client.post("/embeddings", "data", lambda: payload, pool)
            vectors = _read_vectors(body, len(keys))
        except Fault as fault:
            raise CragError(
                f"{config.name} at {client.endpoint.host} gave no embeddings: {fault}. "
                "Those that arrived are kept; run again to go on."
            ) from None
        store(keys, vectors)

    by_length = sorted(texts, key=lambda key: len(texts[key]))
    sender.each(config, list(chunks(by_length, _TEXTS_PER_REQUEST)), send)


def _acceptable(text: str) -> str:
    """Shorten a long text and pad an empty one, since endpoints reject both."""
    return text.encode(errors="replace")[:_LONGEST_TEXT].decode(errors="ignore") or " "


def _read_vectors(body: dict[str, Any], count: int) -> NDArray[np.float32]:
    try:
        by_index = {item.get("index", 0): item["embedding"] for item in body["data"]}
        vectors = np.array([by_index[index] for index in range(count)], np.float32)
    except (KeyError, TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
        raise Fault("rejected", "the reply does not hold one vector for each text")
    return vectors
