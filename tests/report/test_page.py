import csv
from pathlib import Path

import pytest

from crag_assets import api
from crag_assets.report.page import make_report


@pytest.fixture(scope="module")
def pages(studied, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name in ("sample", "memory_sample"):
        (folder / f"{name}.html").write_text(make_report(studied, name).html, encoding="utf-8")
    return folder


@pytest.fixture
def visit(browser, pages):
    """Opens a report. It must ask for nothing, and leave no error or policy breach in the console."""
    page, noise = browser.new_page(), []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))

    def open_page(name):
        page.goto((pages / f"{name}.html").as_uri())
        page.wait_for_selector("#turn .tabs")
        return page

    yield open_page
    page.close()
    assert noise == []


def test_the_page_shows_the_warehouses_figures_with_their_facts(visit, studied):
    page = visit("sample")
    assert page.locator("section h2").all_inner_texts() == [
        *(
            "Leaderboard",
            "Findings",
            "Recall by K",
            "Kinds of turn",
            "Rank maps",
            "Judgements",
            "Habits",
            "Cost",
        ),
        "Single turns",
    ]
    drawn = page.locator("#leaderboard svg title").all_text_contents()
    assert drawn == [
        f"{row.variant_id.removeprefix('sample/')}: {row.value:.3f} {row.ci_low:.3f} – {row.ci_high:.3f}"
        for row in api.sql("leaderboard", "sample", home=studied.root).itertuples()
    ]
    for facts in page.locator("figure .facts").all_inner_texts():
        assert {"protocol default", "model scripted", "mode faithful"} <= set(facts.splitlines())
        assert any(fact[0].isdigit() for fact in facts.splitlines())


def test_markup_stays_text(visit, markup):
    page = visit("sample")
    assert markup in page.inner_text(".notices")
    assert markup in page.inner_text("#turn .dialogue")
    assert "=cmd(<b>zq)" in page.inner_text("#turn .listed")
    assert "=cmd(<b>zq)" in page.text_content("#table-invented_titles")
    assert page.evaluate("[window.ran ?? 0, document.images.length]") == [0, 0]


def test_search_finds_a_turn_and_tabs_switch_variants(visit, studied):
    page = visit("sample")
    target = api.sql("FROM targets WHERE variant_id = 'sample'", home=studied.root).iloc[-1]
    page.fill("#search", f"{target.title.upper()} {target.turn_id}")
    assert page.inner_text("#found") == "1 of 26"
    assert target.title in page.inner_text("#turn .targets")
    assert page.locator("#turn .reranked").count() == 1
    page.click("#turn .tabs button:has-text('ease')")
    assert page.locator("#turn .reranked").count() == 0 and page.locator("#turn .final li").count() >= 20
    page.fill("#search", "zzzz")
    assert page.inner_text("#found") == "0 of 26"


def test_the_buttons_and_the_folder_export_the_same_safe_tables(visit, cli, tmp_path):
    result = cli("report", "--output", tmp_path / "a" / "r.html", "--export", tmp_path / "tables")
    assert "<h1>sample</h1>" in Path(result.stdout.strip()).read_text(encoding="utf-8")
    page = visit("sample")
    page.click("#table-invented_titles summary")
    texts = {}
    for label in ("CSV", "Markdown", "LaTeX"):
        with page.expect_download() as download:
            page.click(f"#table-invented_titles button:text('{label}')")
        texts[label] = download.value.path().read_text(encoding="utf-8")
        assert texts[label] == (tmp_path / "tables" / download.value.suggested_filename).read_text(
            encoding="utf-8"
        )
    assert next(csv.DictReader(texts["CSV"].splitlines()))["commonest"].startswith("'=cmd(")
    assert "<b>" not in texts["Markdown"] + texts["LaTeX"]


@pytest.mark.parametrize("name", ["sample", "memory_sample"])
def test_a_narrow_screen_needs_no_sideways_scrolling(visit, name):
    page = visit(name)
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true })")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_model_that_judged_itself_is_marked(visit):
    page = visit("memory_sample")
    assert "Self-judged" in page.inner_text(".notices")
    marked = page.locator("#leaderboard figure:has(.warning) h3").all_inner_texts()
    assert marked == ["Coherence", "Consistency", "Relevance"]


def test_with_no_turns_the_page_holds_no_dialogue(studied):
    assert 'id="turns"' not in make_report(studied, "sample", turns=0).html


def test_a_missing_experiment_is_named(cli, tmp_path):
    assert "Run an experiment first" in cli("report", home=tmp_path).stderr
    assert "It has: memory_sample, sample." in cli("report", "redial").stderr
