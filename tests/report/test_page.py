import csv
import re

import pytest

from crag_assets import api
from crag_assets.report.page import make_report


@pytest.fixture(scope="module")
def pages(reports, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name in ("sample", "memory_sample"):
        (folder / f"{name}.html").write_text(reports[name].html, encoding="utf-8")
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
        *("Leaderboard", "Why was it missed?", "Cost", "Findings", "Recall by K", "Kinds of turn"),
        *("Rank maps", "Judgements", "Habits", "Single turns"),
    ]
    drawn = page.locator("#leaderboard svg text[style*='font-weight']").all_text_contents()
    assert drawn == [f"{value:.3f}" for value in api.sql("leaderboard", "sample", home=studied.root)["value"]]
    runner_up = next(api.sql("paired_tests", "sample", home=studied.root).itertuples())
    assert re.match(
        f"EASE leads .* {-runner_up.difference:.3f} ahead of CRAG", page.inner_text("#leaderboard .finding")
    )
    cells = len(api.sql("rank_confusion", "sample", home=studied.root))
    assert page.locator("#table-rank_confusion tbody tr").count() == cells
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
    missed = api.sql("misses", "sample", home=studied.root, variants="sample/crag_k5_rag")
    target = missed[missed["outcome"] == "dropped by reflection"].iloc[-1]
    page.fill("#search", target.turn_id)
    page.wait_for_selector(f"#turn h4:text-is('{target.turn_id}')")
    assert page.inner_text("#found") == "1 of 26"
    assert re.search(r"\(\d{4}\)$", target.title) and target.title in page.inner_text("#turn .targets")
    assert "dropped by reflection" in page.inner_text("#turn .tabs button:has-text('CRAG, K = 5')")
    assert page.locator("#turn .reranked").count() == 1
    page.click("#turn .tabs button:has(b:text-is('EASE'))")
    assert page.locator("#turn .reranked").count() == 0 and page.locator("#turn .final li").count() >= 20
    page.fill("#search", "zzzz")
    assert page.inner_text("#turn") == "None of the 26 turns in this page matches."
    page.fill("#search", "")
    page.select_option("#variant", label="CRAG, K = 5")
    page.select_option("#outcome", "not retrieved")
    assert (
        page.inner_text("#found")
        == f"{missed['turn_id'][missed['outcome'] == 'not retrieved'].nunique()} of 26"
    )


def test_a_title_matches_as_a_title(visit, studied):
    naming = """
        SELECT DISTINCT turn_id FROM (SELECT variant_id, turn_id, unnest(named) AS item_id FROM queries
            UNION SELECT variant_id, turn_id, item_id FROM targets)
        JOIN items USING (variant_id, item_id) WHERE variant_id = 'sample' AND title = 'Alien'"""
    page = visit("sample")
    page.fill("#search", "ALIEN")
    turns = len(api.sql(naming, home=studied.root))
    assert page.inner_text("#found").startswith(f"{turns} of 26 name that title")


def test_the_buttons_export_safe_tables(visit, reports):
    page = visit("sample")
    page.click("#table-invented_titles summary")
    texts = {}
    for label in ("CSV", "Markdown", "LaTeX"):
        with page.expect_download() as download:
            page.click(f"#table-invented_titles button:text('{label}')")
        texts[label] = download.value.path().read_text(encoding="utf-8")
        assert texts[label] == reports["sample"].tables[download.value.suggested_filename][1]
    assert next(csv.DictReader(texts["CSV"].splitlines()))["commonest"].startswith("'=cmd(")
    assert "<b>" not in texts["Markdown"] + texts["LaTeX"]


@pytest.mark.parametrize("name", ["sample", "memory_sample"])
def test_a_narrow_screen_needs_no_sideways_scrolling(visit, name):
    page = visit(name)
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true })")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    value = page.locator("#table-leaderboard td.n").first.bounding_box()
    assert value["x"] + value["width"] < 360


def test_a_model_that_judged_itself_is_marked(visit):
    page = visit("memory_sample")
    assert "Self-judged" in page.inner_text(".notices")
    marked = page.locator("#leaderboard figure:has(.warning) h3").all_inner_texts()
    assert marked == ["Coherence", "Consistency", "Relevance"]


def test_with_no_turns_the_page_holds_no_dialogue(studied):
    html = make_report(studied, "memory_sample", turns=0).html
    assert 'id="turns"' not in html and 'id="batch-' not in html


def test_a_missing_experiment_is_named(cli, tmp_path):
    assert "Run an experiment first" in cli("report", home=tmp_path).stderr
    assert "It has: memory_sample, sample." in cli("report", "redial").stderr
