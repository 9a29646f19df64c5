"""CSV and TSV as people save them: any usual separator, and perhaps a title above the header."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from crag_assets.errors import CragError
from crag_assets.sources.files import MAX_LINE_BYTES, File, opened
from crag_assets.sources.total_rows import is_summary

_SEPARATORS = ",\t;|"
_HEADER_WITHIN_LINES = 30
_UNDECODED = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Delimited:
    file: File
    separator: str
    header: list[str]
    header_line: int
    """0 for a file that has no header of its own."""
    quoted: bool = True

    @classmethod
    def find(cls, file: File, known: Callable[[list[str]], int], quoted: bool = True) -> "Delimited":
        """The header is the first of the opening lines, under any separator, with the most known names."""
        candidates = [
            cls(file, separator, next(csv.reader([line], delimiter=separator)), number, quoted)
            for number, line in enumerate(islice(_lines(file), _HEADER_WITHIN_LINES), 1)
            if line.strip()
            for separator in _SEPARATORS
        ]
        if not candidates:
            raise CragError(f"{file} is empty.")
        # Further down, one known name is as likely a cell of data: a film called Game.
        first = candidates[0].header_line
        likely = (one for one in candidates if one.header_line == first or known(one.header) > 1)
        return max(likely, key=lambda one: (known(one.header), -one.header_line, len(one.header)))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Every row that is not blank, as text, with columns named by their positions."""
        # Arrow reads an unclosed quotation mark as one long cell, and so would lose rows silently.
        if self.quoted and self._has_quotes():
            self._check()
        names = [str(position) for position in range(len(self.header))]
        with opened(self.file) as stream:
            try:
                for batch in arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(
                        column_names=names, skip_rows=self.header_line, block_size=MAX_LINE_BYTES
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.separator,
                        quote_char='"' if self.quoted else False,
                        newlines_in_values=self.quoted,
                        invalid_row_handler=lambda row: "skip" if self._is_no_row(row.text) else "error",
                    ),
                    arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
                ):
                    yield _without_blank_rows(batch)
            except pa.ArrowInvalid as error:
                if self._check():
                    raise CragError(f"{self.file} cannot be read as a table: {error}") from None

    def line_of(self, row: int) -> int:
        return next(islice(self._row_lines(), row, None))

    def _is_no_row(self, line: str) -> bool:
        """Of a line with too few or too many cells: whether it is blank, or a footer such as `(20 rows)`."""
        cells = [cell.strip(' \t"') for cell in line.split(self.separator)]
        return not any(cells) or is_summary(cells)

    def _has_quotes(self) -> bool:
        with opened(self.file) as stream:
            return any(b'"' in block for block in iter(lambda: stream.read(1 << 20), b""))

    def _check(self) -> int:
        """Raise at the first faulty row; otherwise count the rows."""
        return sum(1 for _ in self._row_lines())

    def _row_lines(self) -> Iterator[int]:
        """The line on which each row starts. Slower than Arrow, but it knows where it is."""
        rows = csv.reader(
            islice(_lines(self.file), self.header_line, None),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=True,
        )
        line = self.header_line + 1
        try:
            for cells in rows:
                fits = len(cells) == len(self.header)
                if "".join(cells).strip() and (fits or not is_summary(cells)):
                    if not fits:
                        raise CragError(
                            f"{self.file}, line {line}: {len(cells)} cells where {len(self.header)} are expected. "
                            f"Complete or remove the row, and put quotes around text that holds {self.separator!r}."
                        )
                    yield line
                line = self.header_line + rows.line_num + 1
        except csv.Error as error:
            raise CragError(
                f"{self.file}, line {line}: a quotation mark does not close where its cell ends ({error}). "
                'Put quotes around the whole cell, and write "" for each one inside it.'
            ) from None


def _lines(file: File) -> Iterator[str]:
    csv.field_size_limit(MAX_LINE_BYTES)
    with opened(file) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
            if (not line.isascii() or "\0" in line) and _UNDECODED.search(line):
                raise CragError(f"{file}, line {number}: not UTF-8 text. Save the file as CSV UTF-8.")
            if len(line) == MAX_LINE_BYTES:
                raise CragError(
                    f"{file}, line {number}: over {MAX_LINE_BYTES >> 20} MB. Put a row on each line."
                )
            yield line


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = pa.scalar(True)
    for column in batch.columns:
        blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not blank.true_count:
            return batch
    return batch.filter(pc.invert(blank))
