"""What `nearkin similar` compares when it is not told, and how it names things."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import nearkin as nk
from nearkin.cli import main
from nearkin.search.overlap import least_overlap


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(shlex.split(f"similar {command} --format json")) == status
        out, run.said = capsys.readouterr()
        return json.loads(out or "null")

    return run


def films():
    """Two hits that 90 people rate nearly alike, and obscure films that two people rate like the first."""
    random, rows = np.random.default_rng(0), []
    for user, stars in enumerate(random.integers(1, 5, 90).tolist()):
        rows += [(user, "hit", stars), (user, "sequel", stars + (user % 9 == 0))]
        rows += [(user, f"other{at}", int(random.integers(1, 6))) for at in range(10)]
        rows += [(user, f"obscure{user // 2}", stars)]
    return rows


@pytest.fixture
def ratings(tmp_path):
    (tmp_path / "r.csv").write_text("\n".join(["user,item,rating", *(f"{u},{i},{r}" for u, i, r in films())]))
    return nk.Ratings(films())


def test_with_no_metric_items_are_those_of_similar_items(run, ratings):
    model = nk.ItemKNN().fit(ratings)
    assert run("r.csv --item hit") == [match._asdict() for match in model.similar_items("hit")]
    assert run("r.csv --all-items -n 3") == model.all_similar_items(3).to_pylist()


@pytest.mark.parametrize("metric", ["pearson", "euclidean"])
def test_a_least_overlap_is_chosen_and_shown(run, ratings, metric):
    assert run(f"r.csv --item hit --metric {metric}")[0]["id"] == "sequel"
    assert "at least 30, chosen from the data" in run.said
    assert run(f"r.csv --item hit --metric {metric} --min-overlap 1")[0]["id"].startswith("obscure")
    assert min(row["overlap"] for row in run(f"r.csv --all-items --metric {metric}")) == 90


def test_a_least_overlap_leaves_alone_what_needs_none(ratings):
    rows, pearson = ratings.T, nk.metrics.pearson
    assert least_overlap(rows, pearson, rows.user_ids.find("obscure3")) == 2
    assert least_overlap(rows, pearson, rows.user_ids.find("hit"), against=rows) == 30
    assert least_overlap(rows, nk.metrics.cosine) == least_overlap(rows, pearson.limited(shrink=5)) == 1
    assert least_overlap(nk.datasets.critics(), pearson) == 1


def test_an_item_by_its_title(run, ratings, tmp_path):
    (tmp_path / "titles.csv").write_text('id,title\nhit,"Matrix, The (1999)"\nsequel,Speed (1994)\n')
    assert (
        run("r.csv --item 'the matrix' --item-info titles.csv --metric pearson")[0]["title"] == "Speed (1994)"
    )
    assert "'Matrix, The (1999)' (id hit)" in run.said


def test_the_default_length_does_not_cut_a_join_in_silence(run, ratings):
    assert len(run("r.csv --item hit --min-score 0.01")) == 10
    assert "--every-match" in run.said
    assert len(run("r.csv --item hit --min-score 0.01 --every-match")) == ratings.n_items - 1


@pytest.mark.parametrize(
    "options",
    [
        "--user 1 --by basket",
        "--item hit --by basket",
        "--user 1 --item-info r.csv",
        "--item hit -n 2 --every-match",
    ],
)
def test_options_that_cannot_apply_are_refused(run, ratings, options):
    run(f"r.csv {options}", status=1)
    assert re.search("basket|--by says|not both|has no use", run.said)


def test_all_items_needs_neither_numba_nor_scipy(ratings, tmp_path):
    code = (
        "import sys; from nearkin.cli import main\n"
        "assert main(['similar', 'r.csv', '--all-items', '-o', 'out.csv']) == 0\n"
        "print(sorted({'numba', 'scipy', 'pandas'} & set(sys.modules)))"
    )
    runs = [subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True) for _ in range(2)]
    assert runs[1].stdout.strip() == b"[]"  # the first run may have had to compile


def test_by_basket_finds_what_is_bought_together(run, tmp_path):
    """Ann buys tea and gnomes, but never at once. Guests buy tea with cups."""
    lines = [
        f"a{at},ann,{sku},1,{title}" for at, (sku, title) in enumerate([("T", "Tea"), ("G", "Gnome")] * 3)
    ]
    lines += [
        f"g{at},,{sku},{at + 1},{title}" for at in range(4) for sku, title in [("T", "Tea"), ("C", "Cup")]
    ]
    (tmp_path / "o.csv").write_text("\n".join(["order_id,customer,sku,quantity,description", *lines]))
    assert [row["title"] for row in run("o.csv --item T")] == ["Gnome"]
    assert [(row["title"], row["overlap"]) for row in run("o.csv --item tea --by basket")] == [("Cup", 4)]
    assert run("o.csv --item T --by basket --metric confidence")[0]["score"] == pytest.approx(4 / 7)


@pytest.mark.parametrize("flags", ["--min-overlap 1", "--shrink 1", "--against orders.csv"])
def test_quantities_count_only_under_a_named_metric(run, tmp_path, flags):
    lines = [f"{user},{item},1" for user in range(9) for item in ("cup", "saucer")]
    (tmp_path / "orders.csv").write_text(
        "\n".join(["user,item,quantity", *lines, "9,cup,500", "9,gnome,500"])
    )

    def best(more):
        return next(row["id"] for row in run(f"orders.csv --item cup {flags} {more}") if row["id"] != "cup")

    assert (best(""), best("--metric cosine")) == ("saucer", "gnome")
