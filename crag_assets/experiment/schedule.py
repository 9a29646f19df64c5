"""The settings of runs that start by themselves."""

import re

from pydantic import Field, field_validator

from crag_assets.config import Config
from crag_assets.llm.config import LimitsConfig

_CRON_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_CRON_PART = re.compile(r"(?:\*|(\d\d?)(?:-(\d\d?))?)(?:/[1-9]\d?)?")


class ScheduleConfig(Config):
    """Runs that the daemon of `crag ui` starts, which Dagster calls ticks. By default there are none."""

    watch: bool = False
    """Run when a Reddit dump is added, changed or removed. A run that fails is tried three times in all, ten
    minutes apart."""
    cron: str | None = None
    """Run at these times, in UTC: `0 3 * * *` is every night at three."""
    settle_seconds: float = Field(300, ge=0)
    """A run is skipped until the dumps folder has been unchanged for this long. A torrent client can pause
    for longer, so have it download elsewhere."""
    limits: LimitsConfig | None = None
    """The most that one scheduled run may spend. A limit that is not given here comes from `limits`."""

    def tick_limits(self, limits: LimitsConfig) -> LimitsConfig:
        """Return the limits of a scheduled run: the experiment's `limits`, overridden by any given here."""
        return limits.model_copy(update=self.limits.model_dump(exclude_unset=True)) if self.limits else limits

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str | None) -> str | None:
        if cron is None:
            return None
        fields = cron.split()
        if len(fields) != len(_CRON_RANGES) or not all(map(_is_within, fields, _CRON_RANGES)):
            raise ValueError(
                "must give the minute, hour, day, month and weekday in numbers, as in '0 3 * * *'"
            )
        return " ".join(fields)


def _is_within(field: str, limits: tuple[int, int]) -> bool:
    parts = [_CRON_PART.fullmatch(part) for part in field.split(",")]
    numbers = [int(number) for part in parts if part for number in part.groups() if number]
    return all(parts) and all(limits[0] <= number <= limits[1] for number in numbers)
