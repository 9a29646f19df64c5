"""Where the threads, in order of posting, are cut into training, validation and test."""

from datetime import date

import numpy as np
from numpy.typing import NDArray

from crag_assets.sources.reddit.config import ThreadConfig

SPLITS = ("train", "validation", "test")


def split_starts(days: NDArray[np.datetime64], config: ThreadConfig) -> tuple[int, int]:
    """From the sorted days of posting: the positions of the first validation and the first test thread."""
    validation, test = _position(days, config.validation_from), _position(days, config.test_from)
    if test is None:
        if validation is None:
            by_month = len(np.unique(days.astype("datetime64[M]"))) >= 3
            test = _last_part(days, 10, by_month)
            return _last_part(days[:test], 9, by_month), test
        return validation, validation + _last_part(days[validation:], 2)
    return _last_part(days[:test], 9) if validation is None else validation, test


def _position(days: NDArray[np.datetime64], day: date | None) -> int | None:
    return None if day is None else int(np.searchsorted(days, np.datetime64(day)))


def _last_part(days: NDArray[np.datetime64], parts: int, by_month: bool = True) -> int:
    """Where the last month starts; failing a second month, the last of `parts` equal parts."""
    months = days.astype("datetime64[M]")
    if by_month and len(days) and months[0] != months[-1]:
        return int(np.searchsorted(months, months[-1]))
    return max(0, len(days) - max(1, round(len(days) / parts)))
