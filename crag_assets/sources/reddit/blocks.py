"""A dump file as blocks of whole lines, in flat memory."""

import bz2
import gzip
import io
import lzma
import struct
import zlib
from collections import deque
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import zstandard

from crag_assets.errors import CragError

BLOCK_BYTES = 4 << 20
WINDOW_BYTES = 1 << 31
_READ_BYTES = 512 << 10
_HALF_END = b" \t\r" * 11
_END = _HALF_END * 2
_DAMAGE = (zstandard.ZstdError, lzma.LZMAError, zlib.error, EOFError, OSError, struct.error)


class Block(NamedTuple):
    offset: int
    """Where it starts in the uncompressed file. If its lines were picked out by a search, none lies before this."""
    lines: bytearray
    """Only a file's last block may lack a newline. An empty block stands for one line too long to hold."""


class _ThenEndFrames:
    """A file, and after it two zstd frames that hold `_END`.

    zstandard's reader stops silently in a cut frame. `_END` comes out only if the file's frames are whole.
    A cut frame may take the first one's block for its own, but then stumbles on that one's checksum.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._frames = io.BytesIO(zstandard.ZstdCompressor(write_checksum=True).compress(_HALF_END) * 2)

    def read(self, size: int) -> bytes:
        return self._file.read(size) or self._frames.read(size)


def _open_zstd(file: BinaryIO) -> zstandard.ZstdDecompressionReader:
    source: Any = _ThenEndFrames(file)
    decompressor = zstandard.ZstdDecompressor(max_window_size=WINDOW_BYTES)
    return decompressor.stream_reader(source, _READ_BYTES, read_across_frames=True)


class _ZstBlocks:
    """Arctic Shift's `.zst_blocks` as lines.

    The file is a series of zstd frames, each after its size. A frame holds a count of records, the offset and
    size of each, and then the records. All numbers are little-endian and of 32 bits.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lines = file, io.BytesIO()
        self._decompressor = zstandard.ZstdDecompressor()

    def readinto(self, buffer: memoryview) -> int:
        count = self._lines.readinto(buffer)
        while count < len(buffer) and (size := self._file.read(4)):
            self._lines = io.BytesIO(self._unpacked(self._file.read(*struct.unpack("<I", size))))
            count += self._lines.readinto(buffer[count:])
        return count

    def _unpacked(self, frame: bytes) -> bytes:
        block = self._decompressor.decompress(frame)
        start = 4 + 8 * struct.unpack_from("<I", block)[0]
        places = struct.iter_unpack("<II", block[4:start])
        return b"".join(block[start + at : start + at + size].rstrip() + b"\n" for at, size in places)


DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".zst": _open_zstd,
    ".zst_blocks": _ZstBlocks,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".gz": gzip.open,
}


def read_blocks(
    path: Path, max_line_bytes: int, spare: deque[bytearray] | None = None
) -> Generator[Block, None, None]:
    """Cutting at newlines, before any decoding, keeps characters whole.

    The caller may put the lines that it has done with in `spare`, whose memory is then used again.
    """
    suffix = path.suffix.lower()
    position, rest, skipping = 0, bytearray(), False
    try:
        with path.open("rb") as file:
            stream = DECOMPRESSORS[suffix](file) if suffix in DECOMPRESSORS else file
            while len(data := _extended(rest, stream, spare)) > len(rest):
                position += len(data) - len(rest)
                if skipping:
                    skipping = (newline := data.find(b"\n")) < 0
                    del data[: len(data) if skipping else newline + 1]
                start, cut = position - len(data), data.rfind(b"\n") + 1
                rest = data[cut:]
                del data[cut:]
                if data:
                    yield Block(start, data)
                if len(rest) > max_line_bytes + len(_END):
                    yield Block(start + cut, bytearray())
                    rest, skipping = bytearray(), True
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise CragError(f"Cannot read {path}: {error.strerror}.") from None
        raise CragError(
            f"{path} is truncated, corrupt or not a {suffix} file: reading stopped after {position:,} "
            f"uncompressed bytes ({error}). Download it again."
        ) from None
    if skipping:
        raise CragError(
            f"{path} ends, at byte {position:,}, within a line of over {max_line_bytes:,} bytes: it is "
            "truncated, or not a dump of one JSON object a line. Download it again."
        )
    if suffix == ".zst" and not rest.endswith(_END):
        raise CragError(
            f"{path} is truncated: it breaks off after about {position:,} uncompressed bytes. "
            "Download it again."
        )
    if last := rest.removesuffix(_END):
        yield Block(position - len(rest), last)


def _extended(start: bytearray, stream: Any, spare: deque[bytearray] | None) -> bytearray:
    """Decompressing straight into the new block saves a copy of every byte."""
    data, size = spare.pop() if spare else bytearray(), len(start) + BLOCK_BYTES
    data[size:] = bytes(max(size - len(data), 0))
    data[: len(start)] = start
    count = stream.readinto(memoryview(data)[len(start) :])
    del data[len(start) + count :]
    return data


def has_long_line(lines: bytearray, limit: int) -> bool:
    start = 0
    while len(lines) - start > limit:
        if not (start := lines.rfind(b"\n", start, start + limit + 1) + 1):
            return True
    return False


def line_number(path: Path, max_line_bytes: int, offset: int, line: bytes) -> int:
    """The number of the first line that starts with `line`, in the block at `offset` or a later one.

    Counting lines is slow, so only an error message does it.
    """
    number = 1
    for block in read_blocks(path, max_line_bytes):
        if block.offset >= offset and (start := (b"\n" + block.lines).find(b"\n" + line)) >= 0:
            return number + block.lines.count(b"\n", 0, start)
        number += block.lines.count(b"\n") if block.lines else 1
    return number
