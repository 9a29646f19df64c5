"""Find the lines of a dump that are worth parsing, by searching its bytes for the wanted subreddits."""

from collections import deque
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import cast

import hyperscan

from crag_assets.sources.reddit.blocks import BLOCK_BYTES, Block, has_long_line, read_blocks
from crag_assets.sources.reddit.config import DumpConfig

_AUDIT_EVERY = 64
"""One block in this many, from the first on, is passed on whole, so that damage to any line can show."""


def blocks_to_parse(path: Path, config: DumpConfig, spare: deque[bytearray]) -> Generator[Block, None, None]:
    """Whole blocks, and between them blocks that gather the lines which name a wanted subreddit.

    A block is searched as soon as it is decompressed, while it is in the cache of the same core.
    """
    search = _search_for(config.subreddits)
    is_sparse, found = False, Block(0, bytearray())
    with closing(read_blocks(path, config.max_line_bytes, spare)) as blocks:
        for count, block in enumerate(blocks):
            is_audited = count % _AUDIT_EVERY == 0
            if is_audited and config.subreddits:
                # In a subreddit's own dump, searching would be wasted.
                is_sparse = len(_hits(search, block.lines)) <= len(block.lines) / 2
            is_regular = block.lines.endswith(b"\n") and not has_long_line(block.lines, config.max_line_bytes)
            is_searched = is_sparse and is_regular and not is_audited
            if found.lines and (len(found.lines) >= BLOCK_BYTES or not is_searched):
                yield found
                found = Block(block.offset, bytearray())
            if is_searched:
                found.lines.extend(_hits(search, block.lines))
                spare.append(block.lines)
            else:
                yield block
    if found.lines:
        yield found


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


def _hits(search: hyperscan.Database, lines: bytearray) -> bytes:
    """The lines that name a wanted subreddit, each once."""
    ends: list[int] = []
    search.scan(cast(bytes, lines), lambda _name, _start, end, _flags, _context: ends.append(end))
    starts = sorted({lines.rfind(b"\n", 0, end) + 1 for end in ends})
    return b"".join(lines[start : lines.find(b"\n", start) + 1] for start in starts)
