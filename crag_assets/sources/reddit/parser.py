"""Parse a dump's blocks into the wanted records, and keep count of what is wrong with it."""

from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.sources.reddit.blocks import Block, has_long_line, line_number
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.records import DumpRecord, parse_clean, repair

_FEWEST_LINES = 1000
"""A file counts as at least this long, or one bad line would sink a short one."""
_NO_RECORDS = "from line 1 on, none is a UTF-8 JSON post or comment with `id` and `created_utc` in seconds"


class DumpParser:
    def __init__(self, path: Path, config: DumpConfig) -> None:
        self.counts = {f"lines_{fate}": 0 for fate in ("parsed", "kept", "repaired", "bad", "too_long")}
        self._path, self._config = path, config
        self._wanted = frozenset(config.subreddits)
        self._first_skipped = (0, b"")
        """The offset of that line's block, and the line."""

    def parse(self, block: Block) -> list[DumpRecord]:
        """The block's records from the wanted subreddits."""
        if not block.lines:
            self._skip("lines_too_long", block.offset, b"")
            return []
        is_plain = not has_long_line(block.lines, self._config.max_line_bytes)
        parsed = parse_clean(block.lines) if is_plain else None
        if parsed is None:
            parsed = [record for line in block.lines.split(b"\n") for record in self._parse_line(line, block)]
        kept = parsed
        if self._wanted:
            # The search is not enough: a crosspost also names the subreddit that it came from.
            kept = [r for r in parsed if r.subreddit and r.subreddit.lower() in self._wanted]
        self.counts["lines_parsed"] += len(parsed)
        self.counts["lines_kept"] += len(kept)
        if self.skipped > _FEWEST_LINES and not self.counts["lines_parsed"]:
            self.check()
        return kept

    def check(self) -> None:
        """Refuse a file of which too little could be read."""
        read, skipped = self.counts["lines_parsed"], self.skipped
        if not read:
            cause = _NO_RECORDS if skipped else "it is empty"
            raise CragError(
                f"{self._path} is not a Reddit dump: {cause}. Download it again, or take it out of the folder."
            )
        share = self._config.max_bad_share
        if skipped > share * max(read + skipped, _FEWEST_LINES) or skipped > max(
            read, share * (read + skipped)
        ):
            raise CragError(
                f"{self._path} is damaged: {skipped:,} of the {read + skipped:,} lines examined are unreadable "
                f"or too long, the first at {self._place(*self._first_skipped)}. Download it again, or "
                "raise data.dump.max_bad_share to go on without them."
            )

    @property
    def skipped(self) -> int:
        return self.counts["lines_bad"] + self.counts["lines_too_long"]

    def _parse_line(self, line: bytearray, block: Block) -> list[DumpRecord]:
        too_long = len(line) > self._config.max_line_bytes
        if not too_long and (records := parse_clean(line)) is not None:
            return records
        if not too_long and (record := repair(line)):
            self.counts["lines_repaired"] += 1
            return [record]
        if not block.lines.endswith(b"\n") and (self.counts["lines_parsed"] or line.startswith(b"{")):
            raise CragError(
                f"{self._path} is truncated: it breaks off in {self._place(block.offset)}. Download it again."
            )
        self._skip("lines_too_long" if too_long else "lines_bad", block.offset, bytes(line) + b"\n")
        return []

    def _skip(self, count: str, offset: int, line: bytes) -> None:
        if not self.skipped:
            self._first_skipped = offset, line
        self.counts[count] += 1

    def _place(self, offset: int, line: bytes = b"") -> str:
        return f"line {line_number(self._path, self._config.max_line_bytes, offset, line):,}"
