import csv
import gzip
import io
from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crag_assets.errors import CragError
from crag_assets.sources import files
from crag_assets.sources.tabular import Layout, read_sheet

LAYOUT = Layout({"item_id": "id", "title": "name", "value": ""}, ["item_id", "title"], "data.columns")
CLEAN = 'id,title,value\n007,1917,1.5\n012,NA,2\n013,None,\n020,"Amélie, ""encore""",4\n'
ROWS = [("007", "1917", 1.5), ("012", "NA", 2), ("013", "None", None), ("020", 'Amélie, "encore"', 4)]
SEMICOLONS = 'id;title;value\n007;1917;1,5\n012;NA;2\n013;None;\n020;"Amélie, ""encore""";4\n'
SEEDED = settings(derandomize=True, max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))


def rows(path, layout=LAYOUT):
    sheet = read_sheet(path, layout)
    columns = sheet.text("item_id", required=True), sheet.text("title"), sheet.numbers("value")
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


def values(save, kind, *cells):
    sheet = read_sheet(save("a.jsonl", [{"id": 1, "title": "x", "value": cell} for cell in cells]), LAYOUT)
    return getattr(sheet, kind)("value").to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("id,title,value", " ID ,Name,VALUE"),
        CLEAN.replace("\n012", "\n\n,,\n  \n012") + ",,\n\n",
        "My films, 2024\n\n" + CLEAN,
        '\ufeff"Name",,\r\n\r\n' + CLEAN.replace("\n", "\r\n"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(save, text):
    assert rows(save("films.csv", text)) == ROWS


def test_every_format_gives_the_same_rows(save, tmp_path):
    records = [dict(zip(("id", "title", "value"), row, strict=True)) for row in ROWS]
    pd.DataFrame(records).to_parquet(tmp_path / "films.parquet")
    records[0]["title"] = 1917
    plain = [tmp_path / "films.parquet", save("films.jsonl", records), save("FILMS.CSV", CLEAN)]
    packed = [save(f"{path.name}.gz", gzip.compress(path.read_bytes())) for path in plain]
    assert [rows(path) for path in plain + packed] == [ROWS] * 6


def test_ids_that_pandas_made_floats_are_whole_again(tmp_path):
    pd.DataFrame({"id": [1.0, 9780141439518.0], "title": ["a", "b"]}).to_parquet(tmp_path / "a.parquet")
    assert [row[0] for row in rows(tmp_path / "a.parquet")] == ["1", "9780141439518"]


def test_named_columns_win_over_common_names(save):
    layout = Layout(
        LAYOUT.usual, LAYOUT.required, "data.columns", {"item_id": "Name", "title": "Titel", "value": ""}
    )
    assert rows(save("a.csv", "id,name,titel,value\n1,k9,Heat,x\n"), layout) == [("k9", "Heat", None)]
    with pytest.raises(CragError, match=r"no column 'Titel', which data.columns.title names.*id, name"):
        rows(save("a.csv", "id,name\n1,k9\n"), layout)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "id,title\n", "has no rows"),
        (
            "a.csv",
            "id,titel\n1,x\n",
            r"line 1: no column for title. Its columns are: id, titel.*data.columns.title",
        ),
        ("a.csv", "nr,titel\n1,x\n2,Name\n3,y\n", "line 1: no column for item_id"),
        ("a.csv", "id,title,Title\n1,x,y\n", "two columns are called 'title'"),
        ("a.csv", 'id,title\n1,"two\nlines"\n\n2,Good Night, and Good Luck\n', "line 5: 3 cells where 2"),
        ("a.csv", "id,title,value\n1,x,2\n2,cut sho", "line 3: 2 cells where 3"),
        ("a.csv", 'id,title\n1,x\n2,"open\n3,lost\n', "line 3: a quotation mark"),
        (
            "a.csv",
            "Films\nid,title,value\n\n1,x,2\n,,\n2,y,many\n",
            "line 6: value 'many' is not a plain number",
        ),
        ("a.csv", 'id,title,value\n1,x,"1,234"\n', "line 2: value '1,234'"),
        ("a.csv", "id;title;value\n1;x;987\n2;y;1.234\n", "line 3: value '1.234' may be thousands"),
        ("a.csv", "id,title\n1,x\n,y\n", "line 3: id is empty"),
        ("a.csv", ("id,title\n" + "1,x\n" * 50 + "2,Amélie\n").encode("cp1252"), "line 52: not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "line 1: not UTF-8"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        ("a.jsonl", '{"id": 1, "title": "x"}\n\n{"id": 2, "tit', "line 3: not whole JSON"),
        ("a.jsonl", '{"id": 1, "title": "x"}\n\n{"title": "y"}', "line 3: id is empty"),
        ("a.jsonl", '{"id": ' + "[" * 200_000, "line 1: not whole JSON"),
        ("a.json", '[{"id": 1, "title": "x"}]', "Each line holds one object"),
        ("a.parquet", b"PAR1 and no more", "not a whole Parquet file"),
        ("a.xlsx", b"PK", "Save it as CSV"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_file_is_named_with_its_line_and_cause(save, name, content, message):
    with pytest.raises(CragError, match=f"{name}.*{message}"):
        rows(save(name, content))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(CragError, match=r"gone.csv: no such file"):
        rows(tmp_path / "gone.csv")
    with pytest.raises(CragError, match="cannot be read"):
        rows(tmp_path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz"])
def test_a_huge_line_is_refused(save, name):
    with pytest.raises(CragError, match="line 1: over 16 MB"):
        rows(save(name, gzip.compress(b"x" * (17 << 20), 1)))


def test_a_table_past_the_size_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(files, "_MAX_TABLE_BYTES", 20)
    for path in (save("a.csv", CLEAN), save("a.jsonl", [{"id": 1, "title": "x"}] * 3)):
        with pytest.raises(CragError, match="Keep fewer rows"):
            rows(path)


@SEEDED
@given(st.lists(st.text('ab é,;|\t"\n1', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(save, titles, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "title"), *enumerate(titles)])
    assert rows(save("a.csv", text.getvalue())) == [
        (str(n), title.strip(), None) for n, title in enumerate(titles)
    ]


@SEEDED
@given(st.lists(st.sampled_from([b"1", b"x", b",", b";", b'"', b"\n", b"\r", b" ", b"\xff", b"\0"])))
def test_any_bytes_give_rows_or_a_plain_error(save, parts):
    path = save("a.csv", b"id,title,value\n" + b"".join(parts))
    try:
        assert all(item_id for item_id, _, _ in rows(path))
    except CragError as error:
        assert str(error).startswith(str(path))


def test_numbers(save):
    assert values(save, "numbers", 3, "4,5", "1e3", "n/a", None, True, "no") == [
        3,
        4.5,
        1000,
        None,
        None,
        1,
        0,
    ]


def test_years(save):
    cells = [
        1999,
        "1999.0",
        "1999-03-31",
        "3/31/1999",
        "31.03.1999",
        "March 31, 1999",
        "31 Mar 1999",
        "1999-2003",
    ]
    assert values(save, "years", *cells, "", "\\N", 0, -720) == [1999] * len(cells) + [None, None, None, -720]
    for unclear in ("3/31/99", "soon", "19990"):
        with pytest.raises(CragError, match=r"line 2: value .* is not a year"):
            values(save, "years", 2001, unclear)


def test_times(save):
    noon = datetime(2024, 1, 31, 12, tzinfo=UTC)
    assert values(save, "times", 1706702400, 1706702400000, None) == [noon, noon, None]
    assert values(save, "times", "2024-01-31 12:00:00") == [noon]
    assert (
        values(save, "times", "2024-01-31T13:00+01:00", "2024/01/31 12:00", "2024-01-31 12:00:00 UTC")
        == [noon] * 3
    )
    for unclear in ("01/02/2024", 45322):
        with pytest.raises(CragError, match=r"line 1: value .* is not a clear time"):
            values(save, "times", unclear)


def test_lists(save):
    cells = ["a| b", ["a", "b"], "['a', 'b']", [{"id": 1, "name": "a"}, {"name": "b"}]]
    assert values(save, "lists", *cells, None, "[REC]", "a, b") == [["a", "b"]] * 4 + [
        [],
        ["[REC]"],
        ["a, b"],
    ]
