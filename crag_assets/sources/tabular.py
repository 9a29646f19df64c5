"""The one reader of users' tables: CSV, TSV, JSONL and Parquet, plain or gzipped."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.delimited import Delimited
from crag_assets.sources.files import File, check_size, json_lines, opened
from crag_assets.sources.headers import header_key
from crag_assets.sources.sheet import Sheet
from crag_assets.sources.total_rows import is_summary_row

_SPREADSHEETS = ("xlsx", "xls", "ods", "numbers")
_PROSE_BYTES = 60
"""An unread column whose cells are longer than this on average holds no id, rating, time or order."""


@dataclass(frozen=True)
class Layout:
    """The columns that a reader wants."""

    usual: Mapping[str, str]
    """For each standard name, the other names that it goes by, best first and separated by spaces."""
    required: Sequence[str]
    """Standard names that must be there. `a|b` asks for either."""
    setting: str = ""
    """The setting in which a user names their own columns."""
    named: Mapping[str, str | None] = field(default_factory=dict)
    """That setting's value. An empty name leaves the column out."""
    unless: Mapping[str, str] = field(default_factory=dict)
    """Standard names that are not looked for when another, which comes earlier, is found."""

    @classmethod
    def of(cls, *names: str) -> "Layout":
        """For a published file: just these columns, all required."""
        return cls(dict.fromkeys(names, ""), names)

    def match(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each column found, the positions that bear its name."""
        names = [header_key(name) for name in header]
        taken = {header_key(name) for name in self.named.values() if name}
        found: dict[str, list[int]] = {}
        for name, others in self.usual.items():
            given = self.named.get(name)
            if not given and self.unless.get(name) in found:
                continue
            usual = [other for other in map(header_key, (name, *others.split())) if other not in taken]
            for wanted in usual if given is None else [header_key(given)]:
                if wanted and wanted in names:
                    found[name] = [position for position, other in enumerate(names) if other == wanted]
                    break
        return found

    def positions(self, header: Sequence[str], place: str) -> dict[str, int]:
        found = self.match(header)
        seen = f"Its columns are: {', '.join(name[:40] for name in header[:30])}."
        for name, given in self.named.items():
            if given and name not in found:
                raise CragError(f"{place}: no column {given!r}, which {self.setting}.{name} names. {seen}")
        for names in (required.split("|") for required in self.required):
            if not found.keys() & names:
                cure = f" Rename one, or name it in {self.setting}.{names[0]}." if self.setting else ""
                if not found:
                    wanted = ", ".join(each.partition("|")[0] for each in self.required)
                    cure += f" If the file has no header, add a first line that names its columns, such as {wanted}."
                raise CragError(f"{place}: no column for {' or '.join(names)}. {seen}{cure}")
        for first, *others in found.values():
            if others:
                raise CragError(f"{place}: two columns are called {header[first]!r}. Rename one.")
        return {name: position for name, (position,) in found.items()}

    def unread(self, header: Sequence[str], positions: Mapping[str, int]) -> list[int]:
        """The other columns' positions. In a published file, which has no setting, none can be in doubt."""
        return [at for at in range(len(header)) if self.setting and at not in positions.values()]

    def sheet(
        self,
        header: Sequence[str],
        source: str,
        column: Callable[[int], pa.Array | None],
        place: Callable[[int], str],
    ) -> Sheet:
        """Without rows of totals. `column` gives the values at a position, or None for those of no interest."""
        positions = self.positions(header, source)
        others = ((header[at], column(at)) for at in self.unread(header, positions))
        sheet = Sheet(
            {name: column(at) for name, at in positions.items()},
            {name: header[at] for name, at in positions.items()},
            place,
            source=source,
            unread={name: values for name, values in others if values is not None},
            setting=self.setting,
            settled={name for name, given in self.named.items() if given is not None},
            usual=self.usual,
        )
        rows = len(sheet)
        while self.setting and rows > 1 and _ends_in_summary(sheet, rows):
            rows -= 1
        return replace(
            sheet,
            columns={name: values[:rows] for name, values in sheet.columns.items()},
            unread={name: values[:rows] for name, values in sheet.unread.items() if not _is_prose(values)},
            summary_rows=len(sheet) - rows,
        )


def read_sheet(file: File, layout: Layout) -> Sheet:
    """The ending of the file's name says which format it is in; any other than these is delimited text."""
    ending = file.name.lower().removesuffix(".gz").rpartition(".")[2]
    if ending in _SPREADSHEETS:
        raise CragError(f"{file} is a spreadsheet. Save it as CSV UTF-8.")
    if ending in ("parquet", "pq"):
        sheet = _read_parquet(file, layout)
    elif ending in ("jsonl", "ndjson", "json"):
        lines, records = zip(*json_lines(file), strict=True)
        sheet = read_records(records, layout, str(file), lambda row: f"{file}, line {lines[row]}")
    else:
        sheet = read_delimited(Delimited.find(file, lambda header: len(layout.match(header))), layout)
    if not len(sheet):
        raise CragError(f"{file} has no rows.")
    return sheet


def read_delimited(text: Delimited, layout: Layout, only: tuple[str, Sequence[str]] | None = None) -> Sheet:
    """With `only`, a column and its wanted values, other rows are dropped as they are read."""
    positions = layout.positions(text.header, f"{text.file}, line {text.header_line}")
    read = list(positions.values())
    parts: dict[int, list[pa.Array]] = {at: [] for at in (*read, *layout.unread(text.header, positions))}
    masks, size = [], 0
    for batch in text.batches():
        if only:
            masks.append(pc.is_in(batch[positions[only[0]]], pa.array(only[1], pa.string())))
            batch = batch.filter(masks[-1])
        size += sum(batch[at].nbytes for at in read)
        check_size(text.file, size)
        parts = {
            at: [*held, batch[at]] for at, held in parts.items() if at in read or not _is_prose(batch[at])
        }

    def place(row: int) -> str:
        row = pc.indices_nonzero(pa.chunked_array(masks))[row].as_py() if masks else row
        return f"{text.file}, line {text.line_of(row)}"

    columns = {at: pa.chunked_array(parts.pop(at), pa.string()).combine_chunks() for at in list(parts)}
    sheet = layout.sheet([name.strip() for name in text.header], str(text.file), columns.get, place)
    return replace(sheet, continental=text.separator == ";")


def read_records(
    records: Sequence[Mapping[str, Any]], layout: Layout, source: str, place: Callable[[int], str]
) -> Sheet:
    header = list(dict.fromkeys(key for record in records for key in record))
    return layout.sheet(header, source, lambda at: _as_text(one.get(header[at]) for one in records), place)


def _read_parquet(file: File, layout: Layout) -> Sheet:
    import pyarrow.parquet as pq

    with opened(file) as stream:
        try:
            parquet = pq.ParquetFile(stream)
            header = parquet.schema_arrow.names
            positions = layout.positions(header, str(file))
            table = parquet.read(list(dict.fromkeys(header[at] for at in positions.values())))
            check_size(file, table.nbytes)
            columns = {at: _flat(table[header[at]].combine_chunks()) for at in positions.values()}
            simple = (
                at for at in layout.unread(header, positions) if _is_simple(parquet.schema_arrow.types[at])
            )
            others = ((at, parquet.read([header[at]])[0]) for at in simple)
            columns |= {at: values.combine_chunks() for at, values in others if not _is_prose(values)}
        except pa.ArrowException as error:
            raise CragError(
                f"{file} is not a whole Parquet file ({error}). Write or copy it again."
            ) from None
    return layout.sheet(header, str(file), columns.get, lambda row: f"{file}, row {row + 1}")


def _is_simple(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return (
        pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or kind in (pa.string(), pa.large_string())
    )


def _is_prose(values: pa.Array | pa.ChunkedArray) -> bool:
    return bool(values.nbytes > _PROSE_BYTES * (len(values) + 1))


def _ends_in_summary(sheet: Sheet, rows: int) -> bool:
    last = replace(sheet, columns={name: values[rows - 1 : rows] for name, values in sheet.columns.items()})
    row = {name: last.text(name)[0].as_py() or "" for name in sheet.columns}
    # The label may stand in a column that is not read, such as one of row numbers.
    labels = (str(values[rows - 1].as_py() or "") for values in sheet.unread.values())
    return is_summary_row(row) or (not all(row.values()) and is_summary_row(row | {"": next(labels, "")}))


def _flat(values: pa.Array) -> pa.Array:
    return _as_text(values.to_pylist()) if pa.types.is_nested(values.type) else values


def _as_text(values: Iterable[Any]) -> pa.Array:
    """One column may mix types, as the titles "Heat" and 1917 do. Lists and objects become JSON."""
    return pa.array(
        [value if value is None or isinstance(value, str) else _cell(value) for value in values], pa.string()
    )


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value).removesuffix(".0")
