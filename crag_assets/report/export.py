"""A report's tables and figures as files in a folder."""

import csv
from collections.abc import Iterator
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.report import charts
from crag_assets.report.formats import as_csv
from crag_assets.report.latex import as_paper_table
from crag_assets.report.page import Report
from crag_assets.report.query import analyses
from crag_assets.report.tables import matrix_table
from crag_assets.store.atomic import replacing, write_text

CONTENTS = "report_contents.csv"
"""Says what each file shows. The next export removes the files that it lists, and no others."""


def export_report(report: Report, folder: Path) -> None:
    files = [*_files(report)]
    if (contents := folder / CONTENTS).exists():
        with contents.open(encoding="utf-8", newline="") as file:
            earlier = {row.get("file") for row in csv.DictReader(file)}
        for path in folder.iterdir():
            if path.name in earlier:
                path.unlink()
    else:
        _require_no_other_tables(folder, {name for name, _, _ in files})
    listed = [(name, report.experiment, shows) for name, shows, _ in files]
    write_text(contents, "".join(as_csv(["file", "experiment", "shows"], listed)))
    for name, _, content in files:
        with replacing(folder / name) as draft:
            draft.write_bytes(content)


def _require_no_other_tables(folder: Path, written: set[str]) -> None:
    """Old tables would be mistaken for this export's, but without a list of contents they may be the user's."""
    tables = (path for name in analyses() for path in sorted(folder.glob(f"{name}.*")))
    if others := [path.name for path in tables if path.name not in written]:
        raise CragError(
            f"{folder} holds tables that this export would not replace, such as {others[0]}. Remove them, or "
            "export to another folder."
        )


def _files(report: Report) -> Iterator[tuple[str, str, bytes]]:
    for name, (shows, text) in report.tables.items():
        yield name, shows, text.encode()
    for name, figure in report.figures.items():
        shows = f"{figure.title}: {'; '.join(figure.facts)}. {figure.finding} {figure.note}".strip()
        if figure.matrix:
            table = as_paper_table(matrix_table(figure.matrix, [figure.title, *figure.facts]))
            yield f"{name}_matrix.tex", shows, table.encode()
        if figure.chart:
            yield f"{name}.pdf", shows, charts.render(figure.chart, "pdf")
            yield f"{name}.svg", shows, charts.render(figure.chart, "svg")
