"""Guesses what requests will cost and how long they will take, for the estimate that opens a run."""

from crag_assets.cores import usable_cores
from crag_assets.llm.config import CONCURRENCY, ModelConfig
from crag_assets.llm.embedded.files import gguf_file, is_here
from crag_assets.llm.prices import price_of

_READ_PER_CORE, _WRITTEN_PER_CORE = 36.0, 17.0
"""One core reads and writes about this many tokens a second, with a model of one gigabyte."""
_LOCAL_GIGABYTES = 1.9
"""This is the size of `local`, and the guess for any file that is not downloaded yet."""
_HOSTED_START, _HOSTED_READ, _HOSTED_WRITTEN = 0.5, 5000.0, 60.0
_BATCH_WINDOW = 24 * 3600.0


def likely_cost(model: ModelConfig, read: float, written: float) -> float | None:
    """Return the cost in US dollars, or None if the price is unknown."""
    price = price_of(model)
    return price.cost(read, written, model.batch) if price else None


def likely_seconds(model: ModelConfig, requests: int, read: float, written: float) -> float:
    """Estimate the time for all the requests, which `read` and `written` that many tokens in total."""
    if not requests:
        return 0.0
    if model.batch:
        return _BATCH_WINDOW
    if model.is_embedded:
        gigabytes = gguf_file(model.name).stat().st_size / 1e9 if is_here(model) else _LOCAL_GIGABYTES
        return gigabytes * (read / _READ_PER_CORE + written / _WRITTEN_PER_CORE) / min(usable_cores(), 8)
    one_by_one = requests * _HOSTED_START + read / _HOSTED_READ + written / _HOSTED_WRITTEN
    return one_by_one / min(requests, model.concurrency or CONCURRENCY)
