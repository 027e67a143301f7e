"""The answers of a running server, and what it refuses."""

import json
import random
import sys
from datetime import datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

import nearkin as nk
from nearkin.cli import main
from nearkin.service import schemas
from nearkin.service.http.app import MOST_BODY_BYTES
from tests.service.servers import HOSTILE_TITLE, ODD_IDS, TITLES, ids_in, serving, write_rows

JSON = {"content-type": "application/json"}


@pytest.fixture
def printed(shared, capsys):
    def run(command, *options):
        tables = ["--item-info", str(shared.source.with_name("items.csv"))]
        tables *= (command, options[0]) != ("similar", "--user")
        assert main([command, str(shared.source), *options, *tables, "--format", "json"]) == 0
        rows = json.loads(capsys.readouterr().out)
        assert rows
        for reason in (reason for row in rows for reason in row.get("because", ())):
            reason.update({"title": TITLES[reason["id"]]} if reason["kind"] == "item" else {})
        return rows

    return run


@pytest.mark.parametrize("id", ODD_IDS)
def test_lists_are_those_of_the_command_line(shared, printed, id):
    listed = printed("recommend", "--user", id, "-n", "4")
    assert shared.read("/recommend", user=id, n=4) == listed
    assert shared.sent("/recommend", {"user": id, "n": 4}) == listed
    assert shared.sent("/recommend", {"users": [id], "n": 4}) == [{"user": id, "items": listed}]
    assert shared.read("/similar", item=id) == printed("similar", "--item", id)
    assert shared.read("/similar", user=id, metric="pearson", shrink=2) == printed(
        "similar", "--user", id, "--metric", "pearson", "--shrink", "2"
    )


def test_a_history_with_filters_and_reasons(shared, printed):
    body = {"history": [7, "a/b", "unheard of"], "exclude": ["NA"], "where": {"kind": "a"}, "explain": True}
    assert shared.post("/recommend", json=body).json() == printed(
        "recommend", "--liked", "7", "a/b", "--exclude", "NA", "--where", "kind=a", "--explain"
    )


def test_reasons_have_titles(shared):
    reasons = shared.read("/recommend", user="7", explain=True)[0]["because"]
    named = [reason for reason in reasons if reason["kind"] == "item"]
    assert named
    assert [reason["title"] for reason in named] == [TITLES[reason["id"]] for reason in named]


def test_options_give_what_the_library_gives(tills):
    model = nk.ItemKNN().fit(nk.read(tills.source), tills.source.with_name("products.csv"))

    def same(records, found):
        assert found
        assert [(one["id"], one["score"]) for one in records] == [one[:2] for one in found]

    same(tills.read("/recommend", user="ann", recent=["rake"]), model.recommend("ann", recent=["rake"]))
    same(tills.read("/recommend", user="c1", seen="only"), model.recommend("c1", seen="only"))
    same(
        tills.read("/recommend", user="ann", where="price=<6"), model.recommend("ann", where={"price": "<6"})
    )
    same(tills.read("/similar", item="cup", exclude="teapot"), model.similar_items("cup", exclude=["teapot"]))
    body = {"item": "cup", "where": {"price": {">": 3}}}
    same(tills.sent("/similar", body), model.similar_items("cup", where=body["where"]))
    candidates = ["unheard of", "rake", "teapot", "cup"]
    same(tills.sent("/rank", {"user": "ann", "candidates": candidates}), model.rank("ann", candidates))
    together = nk.top_matches(model.ratings.baskets.T, "cup", metric="lift")
    same(tills.read("/similar", item="cup", by="basket", metric="lift"), together)
    following = nk.NextItem().fit(model.ratings).recommend(history=["cup"], fill=False, seen="exclude")
    same(tills.read("/next", item="cup"), following)


def test_a_least_overlap_comes_from_the_data_unless_it_is_given(tmp_path):
    draw = random.Random(0)
    rows = [(user, item, draw.randint(1, 5)) for user in range(60) for item in draw.sample(range(30), 20)]
    rows += [(user, item, stars) for user, stars in (("a", 1), ("b", 5)) for item in (0, 99)]
    with serving(write_rows(tmp_path / "ratings.csv", ["user", "item", "rating"], rows)) as server:
        assert ids_in(server.read("/similar", item=0, metric="pearson", min_overlap=1))[0] == 99
        reply = server.get("/similar?item=0&metric=pearson&n=100")
        assert min(one["overlap"] for one in reply.json()) >= int(reply.headers["nearkin-min-overlap"]) > 2


def test_about_and_metrics(tills):
    about = tills.read("/about")
    assert (about["model"], about["source"], about["noun"]) == ("item-knn", "orders.csv", "purchase")
    assert datetime.fromisoformat(about["fitted_at"]).timestamp() >= tills.source.stat().st_mtime

    def counted():
        families = text_string_to_metric_families(tills.get("/metrics").text)
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    name, before = ("nearkin_request_seconds_count", "GET", "/explain", "404"), counted()
    tills.get("/explain?user=private&item=cup")
    tills.get("/private")
    assert counted()[name] == before.get(name, 0) + 1
    assert (before["nearkin_ready",], before["nearkin_items",]) == (1, 6)
    assert "private" not in tills.get("/metrics").text


def test_explain_and_predict(shared, printed, tmp_path):
    best = printed("recommend", "--user", "007", "--explain")[0]
    assert shared.read("/explain", user="007", item=best["id"]) == best["because"]
    (tmp_path / "pairs.csv").write_text("user,item\n007,a/b\n")
    [expected] = printed("predict", str(tmp_path / "pairs.csv"))
    assert shared.read("/predict", user="007", item="a/b") | {"title": HOSTILE_TITLE} == expected


def test_search_ignores_case_accents_and_word_order(shared):
    assert [one["id"] for one in shared.read("/search", q="CAFE amél")] == ["NA"]
    assert shared.read("/search", q="film number 1")[0]["id"] == "film1"
    assert shared.read("/search", q=".*") == []
    counts = [one["ratings"] for one in shared.read("/search", n=30)]
    assert (counts, sum(counts)) == (sorted(counts, reverse=True), 360)


def test_an_unknown_user_may_get_popular_items_but_no_other_ids(shared):
    assert shared.get("/recommend?user=user").json() == {"detail": "Unknown user 'user'."}
    assert {one["source"] for one in shared.read("/recommend", user="new", unknown="popular")} == {"popular"}


@pytest.mark.parametrize(
    ("request_line", "status"),
    [
        ("GET /recommend?user=07", 404),
        ("GET /recommend?user=%ff", 404),
        ("GET /similar?item=nothing", 404),
        ("GET /explain?user=7&item=nothing", 404),
        ("GET /predict?user=nobody&item=7", 404),
        ("DELETE /users?user=nobody", 404),
        ("DELETE /ratings?user=7&item=nothing", 404),
        ("GET /docs", 404),
        ("GET /recommend", 422),
        ("GET /recommend?user=7&n=0", 422),
        ("GET /recommend?user=7&n=1001", 422),
        ("GET /recommend?user=7&n=101&explain=true", 422),
        ("GET /recommend?user=7&diversity=nan", 422),
        ("GET /recommend?user=7&count=3", 422),
        ("GET /recommend?user=7&user=007", 422),
        ("GET /recommend?user=7&where=kind", 422),
        ("POST /recommend?user=7", 422),
        ("PUT /recommend", 405),
        ("GET /similar?item=7&user=7", 422),
        ("GET /similar?user=7&exclude=NA", 422),
        ("GET /similar?item=7&by=basket", 422),
        ("GET /similar?item=7&metric=model&shrink=1", 422),
        ("GET /next?item=7", 422),
        ("GET /items?item=nothing", 404),
        ("GET /similar?item=7&metric=json:loads", 422),
        ("GET /similar?item=7&metric=minkowski:p=x", 422),
        (f"GET /similar?item=7&metric=cosine:min_overlap={2**64}", 422),
        pytest.param(f"GET /similar?item=7&metric=cosine:shrink={10**400}", 422, id="huge"),
    ],
)
def test_bad_questions(shared, request_line, status):
    reply = shared.request(*request_line.split())
    assert (reply.status_code, type(reply.json()["detail"])) == (status, str)


@pytest.mark.parametrize(
    "row",
    [
        *(
            b'{"user": "u", "item": "i", "rating": %s}' % bad
            for bad in (b"NaN", b"1e999", b'"5"', b"true", b"50", b"0")
        ),
        *(
            b'{"user": %s, "item": "i", "rating": 5}' % bad
            for bad in (b'""', b"null", b"1.5", rb'"\ud800"', b'"\xff"')
        ),
        b'{"user": "u", "item": "i"}',
        b'{"user": "u", "item": "i", "rating": 5, "stars": 5}',
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_one_bad_rating_refuses_them_all(shared, row):
    reply = shared.post(
        "/ratings", content=b'[{"user": "good", "item": "i", "rating": 5}, %s]' % row, headers=JSON
    )
    assert (reply.status_code, type(reply.json()["detail"])) == (422, str)
    assert shared.get("/ratings?user=good").status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "detail"),
    [
        ("/ratings", '[{"user": 1, "item": 2, "rating": 9}]', "body.0.rating: must be from 1 to 5, not 9.0."),
        ("/ratings", '[{"user": 1}]', "body.0.item: Field required."),
        ("/ratings", "[1 2]", "The body is not JSON: expected `,` or `]` at line 1 column 4."),
        ("/recommend", '{"history": {"7": 9}}', "body.history.7: must be from 1 to 5, not 9.0."),
        ("/recommend", "{}", "Give a user, or a history of items."),
    ],
)
def test_errors_name_the_cause_and_the_place(shared, path, body, detail):
    assert shared.post(path, content=body, headers=JSON).json() == {"detail": detail}


def test_requests_stay_out_of_the_output(shared):
    assert shared.post("/recommend", json={"user": 7, "where": {"kind": "private"}}).json() == []
    assert "private" not in shared.said()


def test_limits(shared):
    assert shared.post("/recommend", json={"history": list(range(schemas.MOST_RATINGS))}).status_code == 200
    assert (
        shared.post("/recommend", json={"history": list(range(schemas.MOST_RATINGS + 1))}).status_code == 422
    )
    assert shared.rate(*[("u", "i", 1)] * (schemas.MOST_RATINGS + 1)).status_code == 422
    large = b" " * (MOST_BODY_BYTES + 1)
    for content in (large, iter([large])):  # with a length, and chunked
        assert shared.post("/ratings", content=content, headers=JSON).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "shop.example"},
        {"host": "localhost.shop.example:80"},
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_other_sites_can_neither_read_nor_write(shared, headers):
    assert shared.get("/recommend?user=7", headers=headers).status_code == 403
    assert shared.post("/ratings", json=[], headers=headers).status_code == 403


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "[::1]:9", "[::1]"])
def test_own_names_are_served(shared, host):
    assert shared.get("/about", headers={"host": host, "origin": f"http://{host}"}).status_code == 200


def test_a_token_guards_all_data(locked):
    wrong = {"authorization": "Bearer wrong"}
    paths = locked.get("/openapi.json", headers=wrong).json()["paths"]
    assert {"/recommend", "/similar", "/ratings", "/users"} < paths.keys()
    for path in paths.keys() - {"/health"}:
        for method in paths[path]:
            assert locked.request(method, f"{path}?user=1", headers=wrong).status_code == 401
    assert locked.get("/recommend?user=1", headers={"host": "shop.example"}).status_code == 200


def test_clicks_need_no_rating_and_integer_ids_stay_numbers(locked):
    assert locked.rate((4, 10, 5)).status_code == 422
    assert locked.rate(("4", "10"), (4, "12", 1)).json() == {"accepted": 2}
    locked.caught_up()
    assert {one["id"] for one in locked.read("/recommend", user=3)} == {11, 12, 9007199254740993}
    assert locked.get("/predict?user=1&item=12").status_code == 422


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--host 0.0.0.0", "set a token"), ("--token short", "at least 16"), ("", "not a file")],
)
def test_refusals_to_start(tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.delenv("NEARKIN_TOKEN", raising=False)
    assert main(["serve", str(tmp_path / "absent.csv"), *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_says_how_to_get_it(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "ratings.csv"]) == 1
    assert "pip install '.[serve]'" in capsys.readouterr().err


def test_a_second_server_is_refused_under_any_name(shared, tmp_path, capsys):
    (tmp_path / "link.csv").symlink_to(shared.source)
    assert main(["serve", str(tmp_path / "link.csv"), "--port", "0"]) == 1
    assert "Another server" in capsys.readouterr().err
