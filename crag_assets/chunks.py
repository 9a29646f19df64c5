"""Splits an iterable into lists of one size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Do what `itertools.batched` does from Python 3.12, but yield lists."""
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk
