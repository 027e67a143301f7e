"""The page, in Chromium and in Firefox."""

import random
from contextlib import nullcontext

import pytest

from tests.service.browsers import free_port, launched, proxied
from tests.service.servers import HOSTILE_TITLE, TITLES, serving, shop, write_rows

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.slow

PATIENCE_MS = 30_000


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver, launched(driver, request.param) as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def shows(page, list, records):
    assert records
    expect(page.locator(f"#{list} .title")).to_have_text([record["title"] for record in records])


def sign_in(page, token):
    page.fill("#token", token)
    page.keyboard.press("Enter")


def test_search_compare_and_rate_by_keyboard(shared, page):
    page.goto(str(shared.base_url))
    expect(page.locator("#picks li").first).to_contain_text("Because it is popular")
    page.keyboard.type("/amelie")
    expect(page.locator("#found .title")).to_have_text([TITLES["NA"]])
    page.keyboard.press("Enter")
    for metric, label, meaning in (
        ("model", "liked both", "item-knn"),
        ("pearson", "rated both", "orrelation"),
    ):
        page.select_option("#metric", metric)
        shows(page, "alike", shared.read("/similar", item="NA", metric=metric))
        expect(page.locator("#alike small").first).to_contain_text(label)
        expect(page.locator("#meaning")).to_contain_text(meaning)

    page.focus("#search")
    for key in ["ArrowDown", *["ArrowRight"] * 5, "Enter"]:
        page.keyboard.press(key)
    shows(page, "picks", shared.sent("/recommend", {"history": {"NA": 5}}))
    expect(page.locator("#picks li").first).to_contain_text(f"Because you rated “{TITLES['NA']}”")
    asked = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert all(url.startswith(str(shared.base_url)) for url in asked)


def test_ratings_survive_a_reload_and_back_goes_to_the_last_view(shared, page):
    page.goto(f"{shared.base_url}/#item=NA&metric=cosine")
    neighbors = shared.read("/similar", item="NA", metric="cosine")
    shows(page, "alike", neighbors)
    for row in range(5):
        page.locator("#alike li").nth(row).locator(".star").last.click()
    page.locator("#alike .title").first.click()
    expect(page.locator("#item-heading")).to_have_text(neighbors[0]["title"])
    page.reload()
    shows(page, "rated", neighbors[4::-1])
    expect(page.locator("#item-heading")).to_have_text(neighbors[0]["title"])
    page.evaluate("history.back()")
    expect(page.locator("#item-heading")).to_have_text(TITLES["NA"])
    shows(page, "alike", neighbors)


def test_a_known_user_has_a_history_a_list_and_reasons(shared, page):
    page.goto(str(shared.base_url))
    page.click("#find-users")
    page.fill("#search", "user12")
    expect(page.locator("#found .title")).to_have_count(1)
    page.click("#found .title")
    shows(page, "history", shared.read("/history", user="user12"))
    shows(page, "picks", shared.read("/recommend", user="user12"))
    expect(page.locator("#picks li").first).to_contain_text("Because they rated")
    page.click("#to-yours")
    expect(page.locator("#list-heading")).to_have_text("For you")


@pytest.mark.parametrize("marks", [[half / 2 for half in range(1, 11)], list(range(1, 11))])
def test_ratings_are_on_the_scale_of_the_data_and_can_be_changed_and_undone(tmp_path, page, marks):
    draw = random.Random(0)
    rows = [
        (user, f"item{item}", draw.choice(marks)) for user in range(30) for item in draw.sample(range(20), 8)
    ]
    with serving(write_rows(tmp_path / "ratings.csv", ["user", "item", "rating"], rows)) as server:
        page.goto(str(server.base_url))
        ids = [one["id"] for one in server.read("/search", n=3)]

        def lists_for(history):
            expected = server.sent("/recommend", {"history": history})
            expect(page.locator("#picks .title")).to_have_text([one["id"] for one in expected])
            expect(page.locator("#rated li")).to_have_count(len(history))
            shown = page.eval_on_selector_all("#rated select", "(menus) => menus.map((menu) => +menu.value)")
            assert shown[::-1] == list(history.values())

        for id in ids:
            if marks[-1] == 5:
                page.locator("#found").get_by_label(f"Rate {id} 4 of 5").click()
            else:
                page.locator("#found").get_by_label(f"Your rating of {id}", exact=True).select_option("4")
        lists_for(dict.fromkeys(ids, 4))
        page.locator("#rated select").first.select_option(str(marks[-2]))
        lists_for(changed := dict(zip(ids, [4, 4, marks[-2]], strict=True)))
        page.locator("#rated button").first.dblclick()
        lists_for(dict.fromkeys(ids[:2], 4))
        page.click("#undo")
        lists_for(changed)


def test_a_shop_has_its_own_words_and_bought_together_and_next(tills, shared, page):
    page.goto(f"{tills.base_url}/#item=cup")
    expect(page.locator("#about")).to_contain_text("121 purchases · 21 customers")
    page.click("#view-together")
    shows(page, "alike", tills.read("/similar", item="cup", by="basket"))
    expect(page.locator("#alike small").first).to_contain_text("baskets")
    page.click("#view-next")
    shows(page, "alike", tills.read("/next", item="cup"))
    page.locator("#found").get_by_label("Buy Rake").click()
    expect(page.locator("#picks li").first).to_contain_text("Because you bought “Rake”")
    page.goto(str(shared.base_url))
    expect(page.locator("#alike li").first).to_be_visible()
    expect(page.locator("#views")).to_be_hidden()


def test_titles_stay_text_and_fit_a_phone_where_focus_stays_in_sight(shared, page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(str(shared.base_url))
    for words, title in (("marked", HOSTILE_TITLE), ("www", "W" * 90)):
        page.click("#to-find")
        page.fill("#search", words)
        expect(page.locator("#found .title")).to_have_text([title])
        page.click("#found .star:last-child")
        page.click("#found .title")
        expect(page.locator("#item-heading")).to_have_text(title)
        expect(page.locator("#item-heading")).to_be_focused()
        expect(page.locator("#item-heading")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.click("#to-list")
    expect(page.locator("#picks small").first).to_contain_text("Because you rated")
    assert max(page.eval_on_selector_all("#picks small", "(all) => all.map((one) => one.offsetHeight)")) < 40
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator("img").count() == 0


def test_a_token_is_asked_for_and_large_ids_stay_whole(locked, page):
    page.goto(str(locked.base_url))
    sign_in(page, "wrong")
    expect(page.locator("#problem")).to_have_text("That is not the token.")
    sign_in(page, locked.token)
    page.locator("#found").get_by_label("Pick 9007199254740993").click()
    expect(page.locator("#picks li").first).to_contain_text("Because you picked “9007199254740993”")


@pytest.mark.parametrize("is_proxied", [False, True])
def test_the_page_recovers_from_a_stop_and_from_a_new_token(tmp_path, page, is_proxied):
    port, tokens = free_port(), ["the-first-of-two-tokens", "the-second-of-two-tokens"]
    source, options = shop(tmp_path), ["--port", port, "--item-info", tmp_path / "items.csv", "--token"]
    with proxied(port, tmp_path) if is_proxied else nullcontext(f"http://127.0.0.1:{port}/") as address:
        with serving(source, *options, tokens[0]):
            page.goto(f"{address}#item=NA")
            sign_in(page, tokens[0])
            page.locator("#alike .star").nth(4).click()
            expect(page.locator("#picks li").first).to_contain_text("Because you rated")
        page.select_option("#metric", "cosine")
        expect(page.locator("#problem")).to_contain_text("Trying again")
        expect(page.locator("#alike li")).to_have_count(0)
        for token in tokens:
            with serving(source, *options, token) as server:
                server.headers["authorization"] = f"Bearer {token}"
                if token == tokens[1]:
                    page.locator("#search").fill("agent")
                    sign_in(page, token)
                expect(page.locator("#problem")).to_be_hidden()
                shows(page, "alike", server.read("/similar", item="NA", metric="cosine"))
                expect(page.locator("#picks li").first).to_contain_text("Because you rated")
