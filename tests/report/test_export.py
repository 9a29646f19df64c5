import csv
import random
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from crag_assets import CragError, api
from crag_assets.report import charts
from crag_assets.report.export import CONTENTS, export_report
from crag_assets.report.latex import as_paper_table
from crag_assets.report.tables import Cell, TidyTable

AWKWARD = r"$x^2$ \input{nothing} 100% a_b #1 & <b> [é] 千と千尋 😀 λ ð"


@pytest.fixture(scope="module")
def exported(reports, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export_report(reports["sample"], folder)
    return folder


def compile_in_a_column(folder, tables):
    """ACL's column is the narrowest, and its type is 11 points."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    start = r"\documentclass[11pt]{article}\textwidth=219pt\begin{document}"
    (folder / "paper.tex").write_text("\n\n".join([start, *tables, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-2000:]


def test_every_table_compiles_and_fits_a_column(reports, exported, tmp_path):
    tables = [text for name, (_, text) in reports["memory_sample"].tables.items() if name.endswith(".tex")]
    tables += [path.read_text(encoding="utf-8") for path in exported.glob("*.tex")]
    assert len(tables) > 20
    compile_in_a_column(tmp_path, tables)


def test_any_text_and_any_shape_compiles_and_fits(tmp_path):
    dice = random.Random(0)
    words = [*AWKWARD.split(), "W" * 12, "MMMMMMMM", "m" * 60, "a/long/id_of_a_variant", "K = 20,"]
    numbers = ["0.123", "0.123 ± 0.004", "-0.010 to 0.042", "1,234,567", "≤ 0.002", "100.0%", ""]

    def text():
        return " ".join(dice.choices(words, k=dice.randint(1, 4)))

    tables = []
    for length in (1, 3, 3, 3, 3, 3, 3, 3, 3, 70):
        numeric = [False, *dice.choices([True, True, False], k=dice.randint(0, 7))]
        rows = [
            [
                Cell(dice.choice(numbers), dice.random() < 0.3, dice.random() < 0.3) if each else Cell(text())
                for each in numeric
            ]
            for _ in range(length)
        ]
        tables.append(as_paper_table(TidyTable([text()], [text() for _ in numeric], numeric, rows, text())))
    compile_in_a_column(tmp_path, tables)


def test_each_part_of_a_split_table_tells_its_rows_apart():
    rows = [
        [Cell(system), Cell(kind), *[Cell("1,234,567")] * 6] for system in "ab" for kind in ("old", "new")
    ]
    table = as_paper_table(TidyTable([], ["System", "Kind", *"uvwxyz"], [False] * 2 + [True] * 6, rows, ""))
    assert table.count("Kind") == table.count("System") == table.count(r"\begin{tabular}") > 1


def test_the_leaderboard_names_systems_and_marks_the_best_and_the_significant(exported, studied):
    lines = (exported / "leaderboard.tex").read_text(encoding="utf-8").splitlines()
    rows = [line for line in lines if " & " in line][1:]
    board = api.sql("leaderboard", "sample", home=studied.root)
    tests = api.sql("paired_tests", "sample", home=studied.root)
    behind = board["variant_id"].isin(tests["variant_id"][tests["p_value"] < 0.05])
    assert behind.any() and not behind.all()
    assert [r"\dagger" in row for row in rows] == behind.tolist()
    assert [r"\textbf" in row for row in rows] == (board["place"] == 1).tolist()
    assert all(f"{value:.3f}" in row for value, row in zip(board["value"], rows, strict=True))
    assert any("CRAG-nR2, K~=~5" in row for row in rows) and not any("sample/" in row for row in rows)


def test_figures_come_as_pdf_and_svg(exported):
    for name in ("leaderboard", "recall_by_k", "recall_by_cost", "miss_counts", "rank_maps"):
        pdf = (exported / f"{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
        assert ElementTree.parse(exported / f"{name}.svg").getroot().get("width") == "240pt"


def test_text_stays_text_in_charts():
    for text in (r"$\nothing^$ <b>&", "_hidden $1 and $2", "千\x1b"):
        bar = charts.bars([charts.Bars(text, [(charts.Point(0), charts.BLUE)], "0")], "x")
        for chart in (bar, charts.curves({text: [(0, charts.Point(1))]}, "x", "y")):
            assert (
                text.replace("\x1b", r"\u001b")
                in ElementTree.fromstring(charts.render(chart, "svg")).itertext()
            )


def test_an_export_replaces_the_last_one_and_leaves_other_files(exported, cli, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "used")
    (folder / "paper.tex").write_text("mine")
    assert cli("report", "memory_sample", "--output", tmp_path / "r.html", "--export", folder).exit_code == 0
    listed = [*csv.DictReader((folder / CONTENTS).read_text(encoding="utf-8").splitlines())]
    assert {row["experiment"] for row in listed} == {"memory_sample"}
    assert {path.name for path in folder.iterdir()} == {
        CONTENTS,
        "paper.tex",
        *(row["file"] for row in listed),
    }
    # Answers and summaries are two boards.
    assert "Coherence" not in (folder / "leaderboard.tex").read_text(encoding="utf-8")
    assert "Coherence" in (folder / "leaderboard_2.tex").read_text(encoding="utf-8")


def test_tables_of_unknown_origin_are_neither_removed_nor_mixed_in(reports, tmp_path):
    (tmp_path / "memory_findings.tex").write_text("Another experiment's")
    with pytest.raises(CragError, match=r"such as memory_findings\.tex"):
        export_report(reports["sample"], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["memory_findings.tex"]
