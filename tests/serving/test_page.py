"""The chat page and the API's page, in a real browser with a phone's screen."""

import pytest
import requests
from playwright.sync_api import expect

expect.set_options(timeout=30_000)
TOKEN = "a-token-of-the-tests"
WIDTH = 360


@pytest.fixture
def page(browser):
    with browser.new_context(
        viewport={"width": WIDTH, "height": 640}, has_touch=True, is_mobile=True
    ) as context:
        page = context.new_page()
        page.urls, page.errors = [], []
        page.on("request", lambda request: page.urls.append(request.url))
        page.on("pageerror", lambda error: page.errors.append(error))
        yield page
        assert not page.errors


def send(page, text):
    page.get_by_label("Your request").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".request").last).to_have_text(text)
    return page.locator(".answer").last


def say(page, text):
    answer = send(page, text)
    expect(page.locator("#send")).to_be_enabled()
    return answer


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_a_conversation_survives_a_reload_and_going_back(page, shop, serve):
    page.goto(serve(shop, TOKEN))
    for token, words in (("wrong ✗", "That token is wrong."), (TOKEN, "shop · ranker · no LLM")):
        page.get_by_label("Token").fill(token)
        press(page, "Unlock")
        expect(page.locator("#about")).to_have_text(words)

    expected = shop.recommend("I loved Dune", 5)
    first = say(page, "I loved Dune")
    expect(first.locator(".chip")).to_have_text(expected.understanding)
    expect(first.locator(".reasons li")).to_have_text(
        [one for each in expected.items for one in each.reasons]
    )
    titles = [item.title for item in expected.items]
    page.reload()
    expect(page.locator(".title")).to_have_text(titles)
    page.get_by_role("link", name="API").click()
    page.wait_for_url("**/docs")
    page.go_back()
    expect(page.locator(".title")).to_have_text(titles)
    expect(say(page, "not the second one").locator(".chip.bad")).to_contain_text([expected.items[1].label])

    press(page, "New chat")
    page.reload()
    expect(page.get_by_role("heading", name="Hello")).to_be_visible()
    expect(say(page, "hi").locator(".reply")).to_have_text(shop.recommend("hi").reply)


def test_memory_is_shown_and_erased_and_stays_erased(page, shop, serve):
    page.goto(url := serve(shop))
    press(page, "Memory off")
    page.get_by_label("Your name").fill("ada/1 & co")
    press(page, "Turn on")
    expect(page.get_by_role("button", name="Memory on: ada/1 & co")).to_be_visible()

    def remembered():
        press(page, "Memory on")
        expect(page.locator("#memory-status")).not_to_have_text("Looking…")
        phrases = page.locator("#tastes span").all_text_contents()
        page.keyboard.press("Escape")
        return set(phrases)

    say(page, "I loved Dune, and I hated Jane Eyre")
    assert remembered() == {"loves Dune (1965)", "hates Jane Eyre (1847)"}
    press(page, "Memory on")
    press(page, "Erase: loves Dune")
    expect(page.locator("#memory-status")).to_contain_text("Erased: loves Dune (1965).")
    press(page, "Close")
    say(page, "more")
    assert remembered() == {"hates Jane Eyre (1847)"}

    requests.delete(f"{url}/users/ada/1 & co")
    say(page, "more")
    assert remembered() == set()

    say(page, "I loved Neuromancer")
    assert remembered() == {"loves Neuromancer (1984)"}
    page.goto(f"{url}/?user=bob")
    expect(page.locator("#welcome")).to_be_visible()
    page.go_back()
    press(page, "Memory on")
    press(page, "Erase all")
    expect(page.locator("#memory-status")).to_have_text("Erased. Nothing is remembered.")
    assert shop.remembered("ada/1 & co") == []
    assert "Neuromancer" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_each_failure_is_said_and_can_be_tried_again(page, shop, serve):
    page.clock.install()
    page.goto(serve(shop))
    problem = page.locator(".notice.bad")

    page.route("**/recommend", lambda route: None)
    expect(send(page, "I loved Dune")).to_contain_text("Thinking…")
    page.clock.fast_forward(20_000)
    expect(problem).to_have_text("The server did not answer within 20 seconds.")
    press(page, "Try again")
    press(page, "Stop")
    expect(problem).to_have_text("Stopped.")
    press(page, "Try again")
    page.reload()
    expect(problem).to_contain_text("left before the answer came")

    for fail, words in (
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "HTTP 502 Bad Gateway"),
        (lambda route: route.fulfill(status=200, body="<h1>Log in</h1>"), "no usable answer"),
        (lambda route: route.abort(), "cannot be reached"),
    ):
        page.route("**/recommend", fail)
        press(page, "Try again")
        expect(problem).to_contain_text(words)

    page.unroute("**/recommend")
    press(page, "Try again")
    expect(page.locator(".title")).to_have_count(5)
    expect(page.locator(".request")).to_have_text(["I loved Dune"])
    expect(say(page, "a" * 20_001)).to_contain_text("over 20,000 characters")


def test_the_answer_to_a_long_paste_is_on_a_phones_screen(page, shop, serve):
    page.goto(f"{serve(shop)}/?user={'long' * 60}")
    for text in ("I loved Dune. " + "It went on and on. " * 157 + "Yes.", "Jane Eyre " + "x" * 3000):
        expect(say(page, text).locator(".title").first).to_be_in_viewport(ratio=1)
    for control in page.locator("header button, header a, #text, #send").all():
        expect(control).to_be_in_viewport(ratio=0.99)
        assert control.bounding_box()["height"] >= 40
    widths = page.evaluate("['html', 'main'].map(name => document.querySelector(name).scrollWidth)")
    assert widths == [WIDTH, WIDTH]


def test_requests_titles_and_names_stay_text(page, shop, serve):
    url = serve(shop)
    page.goto(f"{url}/?user=<i>ada")
    expect(say(page, "a <b>western</b>").locator(".title").first).to_contain_text("<img src=x")
    say(page, "I loved the first one")
    page.reload()
    press(page, "Memory on: <i>ada")
    expect(page.locator("#tastes")).to_contain_text("<img src=x")
    assert page.locator("img, b, i").count() == 0
    assert all(each.startswith(url) for each in page.urls)


def test_the_keyboard_reaches_every_control_and_each_has_a_name(browser, shop, serve):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{serve(shop)}/?user=ada")
        request = page.get_by_role("textbox", name="Your request")
        expect(request).to_be_focused()
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("log", name="Conversation").locator(".title")).to_have_count(5)
        expect(request).to_be_focused()

        for name in ("New chat", "Memory on: ada"):
            page.keyboard.press("Shift+Tab")
            expect(page.get_by_role("button", name=name)).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog", name="Memory for ada").get_by_text("Close")).to_be_focused()
        page.keyboard.press("Escape")
        expect(page.locator("#memory")).to_be_focused()


def test_the_api_page_needs_no_other_server(page, shop, serve):
    url = serve(shop)
    page.goto(f"{url}/docs")
    expect(page.locator(".opblock-summary-path").first).to_contain_text("recommend")
    assert all(each.startswith((url, "data:")) for each in page.urls)
