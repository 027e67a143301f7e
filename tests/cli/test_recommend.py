"""`nearkin recommend` gives what the library gives, and refuses what would have no effect."""

import json
import shlex
import subprocess
import sys

import pytest

import nearkin as nk
from nearkin.cli import main
from tests.recommenders.shop import ITEM_INFO, USER_INFO, timed_rows


def write(path, header, rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]))


@pytest.fixture(scope="module")
def model():
    return nk.Hybrid([nk.ItemKNN(), nk.DemographicKNN(k=5)]).fit(timed_rows(), ITEM_INFO, USER_INFO)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, model):
    monkeypatch.chdir(tmp_path)
    model.save("m.nearkin")
    write(tmp_path / "pairs.csv", ("user", "item"), [("u7", "i1"), ("u7", "i2"), ("u7", "i5"), ("u0", "i9")])
    write(
        tmp_path / "mine.csv", ("date", "item", "rating"), [("2024-01-06", "i1", 1), ("2024-01-05", "i2", 5)]
    )
    write(tmp_path / "titles.csv", ("item", "rating"), [("film 2", 5), ("i1", 1)])

    def run(command, status=0):
        assert main(["recommend", *shlex.split(command), "--format", "json"]) == status
        out, run.said = capsys.readouterr()
        return json.loads(out) if out else None

    return run


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        ("--user u7 --seen only", lambda m: m.recommend("u7", seen="only")),
        ("--user u7 --recent i2 i1", lambda m: m.recommend("u7", recent=["i2", "i1"])),
        ("--recent i2", lambda m: m.recommend(history=["i2"])),
        ("--liked 'Film 2' i1", lambda m: m.recommend(history=["i2", "i1"])),
        ("--history mine.csv", lambda m: m.recommend(history=[("i2", 5), ("i1", 1)])),
        ("--history titles.csv", lambda m: m.recommend(history={"i2": 5, "i1": 1})),
        ("--user u7 --rank 'Film 2' i1", lambda m: m.rank("u7", ["i2", "i1"])),
        (
            "--liked i1 i2 --seen only --exclude 'Film 2'",
            lambda m: m.recommend(history=["i1", "i2"], seen="only", exclude=["i2"]),
        ),
        ("--profile age=31 --profile city=c1", lambda m: m.recommend(profile={"age": 31, "city": "c1"})),
        ("--user u7 --rank i1 nope i2 i3", lambda m: m.rank("u7", ["i1", "nope", "i2", "i3"])),
        ("--audience 'Film 3' -n 4 --exclude u1", lambda m: m.audience("i3", 4, exclude=["u1"])),
        ("--user u7 --only-pairs pairs.csv", lambda m: m.recommend("u7", only=["i1", "i2", "i5"])),
        (
            "--user u7 --where 'year>=1990' --where 'year<1995'",
            lambda m: m.recommend("u7", where={"year": range(1990, 1995)}),
        ),
        ("--user u7 --where year=1990..1994", lambda m: m.recommend("u7", where={"year": range(1990, 1995)})),
    ],
)
def test_flags_are_the_librarys_options(run, model, flags, call):
    expected = call(model)
    assert expected
    assert [(row["id"], row["score"], row["source"]) for row in run(f"m.nearkin {flags}")] == expected


@pytest.mark.parametrize(
    "flags", ["--user u7 --recent i2 nope", "--user u7 --rank i1 i2", "--profile age=31"]
)
def test_reasons_are_those_of_the_same_question(run, flags):
    for row in run(f"m.nearkin {flags} --explain"):
        assert sum(reason["contribution"] for reason in row["because"]) == pytest.approx(row["score"])
    assert run.said.count("nope") == flags.count("nope")


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--all-users --recent i1", "--recent"),
        ("--all-users --unknown popular", "--unknown"),
        ("--audience i1 --cap studio=1", "--cap"),
        ("--user u7 --rank i1 --no-fill", "--no-fill"),
        ("--user u7 --rank i1 -n 3", "-n"),
        ("--user u7 --memory 1GB", "--memory"),
        ("--user u7 --cap studio=1 --cap studio=2", "--cap"),
        ("--user u7 --where year=1990 --where 'year<3'", "--where"),
    ],
)
def test_an_option_without_effect_is_refused(run, flags, named):
    run(f"m.nearkin {flags}", status=1)
    assert named in run.said


@pytest.mark.parametrize("who", ["--user p", "--all-users"])
def test_an_empty_list_says_why(run, tmp_path, who):
    write(
        tmp_path / "r.csv",
        ("user", "item", "rating"),
        [("p", "a", 5), ("p", "b", 3), ("q", "a", 4), ("q", "b", 1)],
    )
    assert run(f"r.csv {who}") == []
    assert "--seen allow" in run.said
    assert run(f"r.csv {who} --seen allow --exclude a b") == []
    assert "filters" in run.said


def test_zeros_in_a_full_table_are_items_to_recommend(run, tmp_path):
    has = {"u1": "a", "u2": "ab", "u3": "c"}
    write(
        tmp_path / "r.csv", ("user", "item", "rating"), [(u, i, int(i in has[u])) for u in has for i in "abc"]
    )
    assert run("r.csv --user u1")[0]["id"] == "b"


def test_titles_that_come_with_the_ratings_are_shown(run, tmp_path):
    lines = [("p", 1, "Green tea"), ("q", 1, "Green tea"), ("q", 2, "Fig jam")]
    write(tmp_path / "r.csv", ("CustomerID", "StockCode", "Description"), lines)
    assert run("r.csv --user p")[0]["title"] == run("r.csv --all-users")[0]["title"] == "Fig jam"


def test_lists_for_everyone_import_neither_numba_nor_scipy(tmp_path):
    write(tmp_path / "r.csv", ("user", "item", "rating", "timestamp"), timed_rows())
    code = (
        "import sys; from nearkin.cli import main; main('recommend r.csv --all-users -o out.csv'.split()); "
        "print(sorted({'numba', 'scipy', 'pandas'} & sys.modules.keys()))"
    )
    for _ in range(2):  # the first run may have to compile
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
        )
    assert done.stdout.strip() == "[]"
    assert (tmp_path / "out.csv").read_text().count("\n") == 401
