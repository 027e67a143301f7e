import json

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.cli import main
from nearkin.evaluation import pool
from tests.evaluation.logs import clicks, order_lines


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    lines = [
        f"u{user},{2 * item + user % 2},{random.integers(2, 6)},{1_600_000_000 + random.integers(10**6)}\n"
        for user in range(60)
        for item in random.choice(20, 10, replace=False)
    ]
    for name, some in {
        "ratings": lines,
        "test": lines[::5],
        "train": sorted({*lines} - {*lines[::5]}),
    }.items():
        (tmp_path / f"{name}.csv").write_text("user,item,rating,timestamp\n" + "".join(some))
    (tmp_path / "items.csv").write_text("item,title\n" + "".join(f"{at},Film <{at}>\n" for at in range(40)))


@pytest.mark.parametrize(
    ("options", "halves"),
    [
        ("ratings.csv", lambda: nk.split(nk.read("ratings.csv"), "time")),
        (
            "ratings.csv --time-column none --seed 2",
            lambda: nk.split(nk.read("ratings.csv", time=False), seed=2),
        ),
        ("ratings.csv --split last --test-size 2", lambda: nk.split(nk.read("ratings.csv"), "last", 2)),
        ("ratings.csv --at 2020-09-22", lambda: nk.split(nk.read("ratings.csv"), "time", at="2020-09-22")),
        ("ratings.csv --split items", lambda: nk.split(nk.read("ratings.csv"), "items")),
        ("train.csv --test test.csv", lambda: (nk.read("train.csv"), nk.read("test.csv"))),
    ],
)
def test_figures_are_the_librarys(options, halves, capsys):
    assert main(f"evaluate {options} --model item-knn:k=7 -n 5 --format json".split()) == 0
    rows = {row["model"]: row for row in json.loads(capsys.readouterr().out)}
    expected = nk.evaluate(nk.ItemKNN(k=7), *halves(), n=5, seed=2 * ("--seed" in options))
    assert set(rows) == {"item-knn:k=7", *expected.baselines}
    assert {name: rows["item-knn:k=7"][name] for name in expected} == pytest.approx(dict(expected))


def test_table_and_report(capsys, tmp_path):
    assert main(["evaluate", "ratings.csv", "--item-info", "items.csv", "--report", "report.html"]) == 0
    out = capsys.readouterr().out
    assert "inner: " in out.splitlines()[0]
    assert all(word in out for word in ("item-knn", "user-knn", "popular", "nDCG", "better"))
    assert "Split: a cut in time, with the test from 2020-09-2" in out
    assert "Data: ratings.csv" in out
    assert "Film &lt;" in (tmp_path / "report.html").read_text(encoding="utf-8")


def rows_of(options, capsys):
    assert main(f"evaluate {options} --format json".split()) == 0
    out, err = capsys.readouterr()
    return {row["model"]: row for row in json.loads(out)}, err


def test_a_cut_in_time_that_leaves_most_users_cold_gives_way_to_their_latest_ratings(capsys):
    frame = pd.read_csv("ratings.csv")
    frame.assign(timestamp=frame.timestamp + 10**6 * frame.user.str[1:].astype(int)).to_csv(
        "bursts.csv", index=False
    )
    rows, err = rows_of("bursts.csv --model item-knn", capsys)
    assert "Split: each user's latest events" in err
    assert rows["item-knn"]["cold_users"] == 0


@pytest.mark.parametrize("column", ["timestamp", "step"])
def test_visits_are_judged_click_by_click(column, capsys):
    log = clicks()
    (
        log
        if column == "timestamp"
        else log.assign(step=log.groupby("user").cumcount()).drop(columns="timestamp")
    ).to_csv("visits.csv", index=False)
    rows, err = rows_of("visits.csv -n 2", capsys)
    assert "each next item" in err
    assert rows["next-item"]["versus_baseline"] == "better"


def test_orders_need_no_option_and_repeats_bring_in_buy_again(capsys):
    order_lines().to_csv("orders.csv", index=False)
    rows, err = rows_of("orders.csv", capsys)
    assert "buy-again" not in rows
    assert "--seen allow" in err
    assert "warning" not in err
    rows, _ = rows_of("orders.csv --seen allow --goal next-basket --folds 2", capsys)
    folds = nk.k_fold(nk.read("orders.csv"), 2, method="time")
    pooled = pool(
        nk.compare({"it": "buy-again"}, *halves, seen="allow", goal="next-basket") for halves in folds
    )
    assert rows["buy-again"]["ndcg"] == pooled["it"]["ndcg"]


def test_held_out_users_show_half_of_their_ratings(capsys):
    rows, _ = rows_of("ratings.csv --split users --model item-knn", capsys)
    halves = nk.split(nk.read("ratings.csv"), "users")
    assert rows["item-knn"]["ndcg"] == nk.evaluate("item-knn", *halves, given=0.5)["ndcg"]


def test_a_file_of_lists_joins_in(capsys):
    assert main(["recommend", "train.csv", "--time-column", "none", "--all-users", "-o", "mine.csv"]) == 0
    rows, _ = rows_of(
        "train.csv --test test.csv --time-column none --model item-knn --lists-file mine.csv", capsys
    )
    assert rows["mine.csv"]["ndcg"] == rows["item-knn"]["ndcg"]


def test_only_predictions(capsys):
    assert main(["evaluate", "ratings.csv", "--no-lists"]) == 0
    out = capsys.readouterr().out
    assert "RMSE" in out
    assert "nDCG" not in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report ratings.csv", "over the input"),
        ("--test test.csv --report test.csv", "over the input"),
        ("--report same.csv -o same.csv", "a file of its own"),
        ("--report nowhere/report.html", "folder does not exist"),
        ("--test test.csv --split last", "nothing to cut"),
        ("--test ratings.csv", "also in the training data"),
        ("--model itme-knn", "item-knn"),
        ("--like 6", "high enough"),
        ("--split random --at 2020-09-22", "--at is the moment of a cut in time"),
        ("--lists-file test.csv", "needs the split"),
        ("--split last --folds 2", "cannot make --folds"),
        ("--no-lists --seen allow", "--seen applies to lists"),
    ],
)
def test_errors_leave_files_alone(options, message, capsys, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(f"evaluate ratings.csv {options}".split()) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
