"""Pick the wanted records out of a dump's blocks, and keep count of what is wrong with it."""

from pathlib import Path
from typing import cast

import hyperscan

from crag_assets.errors import CragError
from crag_assets.sources.reddit.blocks import Block, line_number
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.records import DumpRecord, parse_clean, repair

_AUDIT_EVERY = 64
"""One block in this many, from the first on, is parsed whole, so that damage to any line can show."""
_FEWEST_LINES = 1000
"""A file counts as at least this long, or one bad line would sink a short one."""
_NO_RECORDS = "from line 1 on, none is a UTF-8 JSON post or comment with `id` and `created_utc` in seconds"


class Scanner:
    def __init__(self, path: Path, config: DumpConfig) -> None:
        self.counts = {f"lines_{fate}": 0 for fate in ("parsed", "kept", "repaired", "bad", "too_long")}
        self._path, self._config = path, config
        self._wanted = frozenset(config.subreddits)
        self._search = _search_for(config.subreddits)
        self._blocks = 0
        self._mostly_wanted = False
        self._first_skipped: int | None = None

    def scan(self, block: Block) -> tuple[list[DumpRecord], int]:
        """The block's records from the wanted subreddits, and about how many bytes their lines took."""
        if not block.lines:
            self._skip("lines_too_long", block.offset)
            return [], 0
        has_long_line = _has_long_line(block.lines, self._config.max_line_bytes)
        audited = self._blocks % _AUDIT_EVERY == 0 or has_long_line or not block.lines.endswith(b"\n")
        self._blocks += 1
        searched = self._wanted and not (audited or self._mostly_wanted)
        lines = self._hits(block.lines) if searched else block.lines
        parsed = None if has_long_line else parse_clean(lines)
        if parsed is None:
            parsed = [record for line in lines.split(b"\n") for record in self._parse_line(line, block)]
        kept = parsed
        if self._wanted:
            # A hit is not enough: a crosspost also names the subreddit that it came from.
            kept = [r for r in parsed if r.subreddit and r.subreddit.lower() in self._wanted]
        size = len(lines) * len(kept) // max(len(parsed), 1)
        # In a subreddit's own dump, searching would be wasted.
        self._mostly_wanted = size > len(block.lines) / 2
        self.counts["lines_parsed"] += len(parsed)
        self.counts["lines_kept"] += len(kept)
        if self.skipped > _FEWEST_LINES and not self.counts["lines_parsed"]:
            self.check()
        return kept, size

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
                f"or too long, the first at {self._place(self._first_skipped or 0)}. Download it again, or "
                "raise data.dump.max_bad_share to go on without them."
            )

    @property
    def skipped(self) -> int:
        return self.counts["lines_bad"] + self.counts["lines_too_long"]

    def _hits(self, lines: bytearray) -> bytearray:
        """The lines that name a wanted subreddit, each once."""
        ends: list[int] = []
        uncopied = cast(bytes, lines)
        self._search.scan(uncopied, lambda _name, _start, end, _flags, _context: ends.append(end))
        starts = sorted({lines.rfind(b"\n", 0, end) + 1 for end in ends})
        return bytearray().join(lines[start : lines.find(b"\n", start) + 1] for start in starts)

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
        index = (b"\n" + block.lines).find(b"\n" + line + b"\n") if self._first_skipped is None else 0
        self._skip("lines_too_long" if too_long else "lines_bad", block.offset + max(index, 0))
        return []

    def _skip(self, count: str, offset: int) -> None:
        self.counts[count] += 1
        if self._first_skipped is None:
            self._first_skipped = offset

    def _place(self, offset: int) -> str:
        return f"line {line_number(self._path, offset, self._config.max_line_bytes):,}"


def _search_for(subreddits: tuple[str, ...]) -> hyperscan.Database:
    """Each letter also admits bytes that no name holds. Hyperscan then cannot take the names for literals, and
    looks for the one key, which is three times as fast as looking for several names."""
    search = hyperscan.Database()
    names = (
        "".join(rf"[\x{ord(letter):x}\x{ord(letter.upper()):x}\x80-\xff]" for letter in name)
        for name in subreddits
    )
    if subreddits:
        search.compile([rf'breddit"\s*:\s*"{name}"'.encode() for name in names])
    return search


def _has_long_line(lines: bytearray, limit: int) -> bool:
    start = 0
    while len(lines) - start > limit:
        if not (start := lines.rfind(b"\n", start, start + limit + 1) + 1):
            return True
    return False
