"""Opens an input file, and turns every way in which that fails into an error that names it."""

import gzip
import mmap
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

import msgspec

from crag_assets.errors import CragError

File: TypeAlias = Path | zipfile.Path
MAX_LINE_BYTES = 16 << 20
_MAX_TABLE_BYTES = 2_000_000_000
"""A table is held in memory, and an Arrow column of text ends at 2 GiB."""


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked when its name ends in `.gz`."""
    try:
        with file.open("rb") as stream:
            packed = file.name.lower().endswith(".gz")
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packed else stream
    except FileNotFoundError:
        raise CragError(f"{file}: no such file. Check the path.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise CragError(f"{file} is cut short or damaged ({error}). Copy or download it again.") from None
    except OSError as error:
        raise CragError(f"{file} cannot be read: {error.strerror or error}.") from None


def check_size(file: File, size: int) -> None:
    if size > _MAX_TABLE_BYTES:
        raise CragError(
            f"{file} holds over {_MAX_TABLE_BYTES / 1e9:g} GB of data. Keep fewer rows or columns."
        )


def read_json(file: File, shape: Any = Any, hint: str = "") -> Any:
    with opened(file) as stream:
        text = stream.read()
    return _decoded(msgspec.json.Decoder(shape), text.removeprefix(BOM_UTF8), str(file), hint)


def json_items(path: Path, shape: Any, hint: str = "") -> Iterator[Any]:
    """Each item of a JSON list, which is mapped and not read, so that it may be larger than the memory."""
    with opened(path) as stream:
        is_mapped = path.stat().st_size and not isinstance(stream, gzip.GzipFile)
        text: Any = memoryview(
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if is_mapped else stream.read()
        )
    text = text[len(BOM_UTF8) :] if text[: len(BOM_UTF8)] == BOM_UTF8 else text
    decoder = msgspec.json.Decoder(shape)
    for number, item in enumerate(
        _decoded(msgspec.json.Decoder(list[msgspec.Raw]), text, str(path), hint), 1
    ):
        yield _decoded(decoder, item, f"{path}, item {number}", hint)


def json_lines(file: File, shape: Any = dict[str, Any]) -> Iterator[tuple[int, Any]]:
    """Each line that is not blank, with its number, checked against a msgspec `shape`."""
    decoder, hint = msgspec.json.Decoder(shape), " Each line holds one object."
    found, size = False, 0
    with opened(file) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
            size += len(line)
            check_size(file, size)
            if len(line) > MAX_LINE_BYTES:
                raise CragError(
                    f"{file}, line {number}: over {MAX_LINE_BYTES >> 20} MB. Put a record on each line."
                )
            if line := line.removeprefix(BOM_UTF8).strip():
                found = True
                yield number, _decoded(decoder, line, f"{file}, line {number}", hint)
    if not found:
        raise CragError(f"{file} is empty.")


def _decoded(decoder: msgspec.json.Decoder[Any], text: bytes, place: str, hint: str) -> Any:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise CragError(f"{place}: not the expected record: {error}.{hint}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CragError(f"{place}: not whole JSON in UTF-8 ({error}).{hint}") from None
