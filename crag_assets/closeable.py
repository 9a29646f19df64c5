"""The base of objects that hold files or connections."""

from abc import ABC, abstractmethod
from typing import Self


class Closeable(ABC):
    """A `with` block closes it."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
