"""similar, recommend, predict, fit, update and metrics, as a user types them."""

import json
import shlex

import pyarrow.parquet as pq
import pytest

import nearkin as nk
from nearkin.cli import main
from nearkin.recommenders import MODELS

CRITICS = nk.datasets.critics()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    lines = [f'{critic},"{film}",{stars}' for critic in CRITICS for film, stars in CRITICS[critic].items()]
    (tmp_path / "r.csv").write_text("\n".join(["user,item,rating", *lines]))
    films = [
        f'"{film}",[bold]{film[:4].upper()},{"odd" if at % 2 else "even"}'
        for at, film in enumerate(CRITICS.item_ids)
    ]
    (tmp_path / "films.csv").write_text(
        "\n".join(["id,title,kind", *(film.replace("YOU,", "YOU") for film in films)])
    )

    def run(command, status=0):
        assert main(shlex.split(command)) == status
        out, run.said = capsys.readouterr()
        return json.loads(out) if "--format json" in command else out

    return run


def test_similar_shows_titles_and_overlap(run):
    lines = run(
        "similar r.csv --item 'Superman Returns' --metric pearson -n 2 --item-info films.csv"
    ).splitlines()
    assert lines[0].split() == ["id", "title", "score", "overlap"]
    assert [line.split()[-3::2] for line in lines[1:]] == [["[bold]YOU", "6"], ["[bold]LADY", "5"]]


def test_similar_gives_the_librarys_matches(run):
    found = run(
        "similar r.csv --user Toby --metric minkowski:p=3 --shrink 2 --normalize center --format json"
    )
    expected = nk.top_matches(nk.normalize.center(CRITICS), "Toby", metric=nk.metrics.minkowski(3), shrink=2)
    assert found == [match._asdict() for match in expected]


def test_thin_matches_point_to_the_cure(run):
    run("similar r.csv --user Toby --metric pearson")
    assert "--min-overlap" in run.said
    run("similar r.csv --user 'Lisa Rose' --metric pearson")
    assert not run.said


def test_all_matches_to_parquet(run):
    run("similar r.csv --all-items --metric cosine -n 2 -o n.parquet")
    assert pq.read_table("n.parquet").to_pylist() == nk.neighbors(CRITICS.T, 2).to_arrow().to_pylist()


def test_similar_against_another_file(run, tmp_path):
    (tmp_path / "new.csv").write_text("user,item,rating\nnew,Snakes on a Plane,4.5\nnew,Superman Returns,4\n")
    assert (
        run("similar new.csv --user new --against r.csv --metric euclidean --format json")[0]["id"] == "Toby"
    )


def test_a_metric_of_ones_own(run, tmp_path):
    (tmp_path / "my_metrics.py").write_text("def longest(a, b):\n    return len(b)\n")
    found = run("similar r.csv --user Toby --metric my_metrics:longest -n 1 --format json")
    assert found == [{"id": "Mick LaSalle", "score": 6, "overlap": 3}]
    run("fit r.csv --metric my_metrics:longest -o m.nearkin")
    assert len(run("recommend m.nearkin --user Toby --metric my_metrics:longest --format json")) == 3


def test_a_metric_that_fails_is_named_in_one_line(run, tmp_path):
    (tmp_path / "bad_metrics.py").write_text("def broken(a, b):\n    return 1 / 0\n")
    run("similar r.csv --user Toby --metric bad_metrics:broken", status=1)
    assert run.said.startswith("error: ZeroDivisionError")
    assert run.said.endswith("bad_metrics.py, line 2)\n")


def test_recommend_explains(run):
    found = run("recommend r.csv --user Toby --explain --format json")
    assert [one["id"] for one in found] == [one.id for one in nk.ItemKNN().fit(CRITICS).recommend("Toby")]
    assert sum(reason["contribution"] for reason in found[0]["because"]) == pytest.approx(found[0]["score"])
    assert "[bold]SNAK +" in run("recommend r.csv --user Toby --explain --item-info films.csv")


def test_a_basket_and_filters(run):
    def ids(options):
        return {one["id"] for one in run(f"recommend r.csv --item-info films.csv --format json {options}")}

    basket = {"Just My Luck", "Lady in the Water"}
    assert ids("--liked 'Just My Luck' 'Lady in the Water'") == set(CRITICS.item_ids) - basket
    assert ids("--user Toby --exclude 'Just My Luck' 'Lady in the Water'") == {"The Night Listener"}
    assert ids("--user Toby --where kind=odd") == {"Lady in the Water"}
    assert len(ids("--user Toby --cap kind=1")) == 2


@pytest.mark.parametrize("model", sorted(set(MODELS) - {"demographic-knn", "next-item"} | {"hybrid"}))
def test_a_saved_model_answers_as_the_ratings_do(run, model):
    run(f"fit r.csv --model {model} --item-info films.csv -o m.nearkin")
    direct = run(f"recommend r.csv --model {model} --item-info films.csv --all-users --format csv")
    assert run("recommend m.nearkin --all-users --format csv") == direct
    assert "title" in run("similar m.nearkin --item 'Just My Luck' --format json")[0]


def test_predict(run, tmp_path):
    (tmp_path / "pairs.csv").write_text("user,item\nToby,The Night Listener\nnobody,Just My Luck\n")
    found = run(
        "predict r.csv pairs.csv --model rating-knn:k=none,center=none --metric pearson --format json"
    )
    assert found[0]["rating"] == pytest.approx(3.3477895267)
    assert [one["source"] for one in found] == ["rating-knn", "global mean"]


def test_update(run, tmp_path):
    (tmp_path / "new.csv").write_text("user,item,rating\nToby,Just My Luck,5\n")
    (tmp_path / "gone.csv").write_text("user,item\nToby,Superman Returns\n")
    run("fit r.csv -o m.nearkin")
    run("update m.nearkin new.csv --remove gone.csv --forget 'Lisa Rose'")
    ratings = nk.load("m.nearkin").ratings
    assert ratings["Toby"] == {"Just My Luck": 5, "Snakes on a Plane": 4.5, "You, Me and Dupree": 1}
    assert "Lisa Rose" not in ratings


def test_metrics_lists_them_all(run):
    assert [row["name"].partition(":")[0] for row in run("metrics --format json")] == list(nk.metrics.NAMES)
    assert "1 / (1 + max|d|)" in run("metrics")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("similar r.csv --user 'Lisa Rsoe'", "Did you mean 'Lisa Rose'"),
        ("fit r.csv -o films.csv", "not a .csv file"),
        ("update m.nearkin --forget Toby --metric pearson", "cannot change a saved model"),
        ("similar r.csv --user Toby --metric pearsn", "Did you mean 'pearson'"),
        ("similar r.csv --user Toby --metric nowhere:f", "Cannot load 'nowhere:f'"),
        ("recommend r.csv --user Toby --model popular --metric cosine", "no setting 'metric'"),
        ("recommend r.csv --user Toby --model content-knn", "--item-info"),
        ("recommend r.csv --user Toby --where kind", "COLUMN=VALUE"),
        ("recommend m.nearkin --user Toby --model ease", "--model cannot change a saved model"),
        ("predict m.nearkin r.csv", "predicts no ratings"),
    ],
)
def test_an_error_is_one_line(run, command, message):
    run("fit r.csv -o m.nearkin")
    assert run(command, status=1) == ""
    assert message in run.said
    assert run.said.count("\n") == 1


def test_bad_usage_has_its_own_status(run):
    run("similar r.csv", status=2)
    assert "exactly one of --user, --item" in run.said


def test_an_output_that_is_a_folder_is_refused_before_the_source_is_read(run, tmp_path):
    (tmp_path / "taken").mkdir()
    for command in ("tune absent.csv -o taken", "evaluate absent.csv --report taken"):
        run(command, status=1)
        assert "it is a folder" in run.said


@pytest.mark.parametrize(
    ("source", "target"),
    [("parts/r.parquet", "parts/r.parquet"), ("parts", "parts/alike"), ("r.csv", "a.parquet")],
)
def test_a_folder_of_matches_replaces_nothing(run, tmp_path, source, target):
    (tmp_path / "parts").mkdir()
    pq.write_table(CRITICS.to_arrow(), tmp_path / "parts/r.parquet")
    run(f"similar {source} --all-items --to-folder {target}", status=1)
    assert nk.read("parts") == CRITICS
    assert not (tmp_path / "a.parquet").exists()


def test_a_saved_models_metric_stays_unless_another_is_named(run):
    run("fit r.csv --metric pearson -o m.nearkin")
    for asked in ("--user Toby", "--item 'Superman Returns' --min-overlap 2"):
        for saved, direct in (("", "--metric pearson"), ("--metric cosine", "")):
            wanted = run(f"similar r.csv {asked} {direct} --format json")
            assert run(f"similar m.nearkin {asked} {saved} --format json") == wanted


def test_a_model_with_own_code_shows_its_ratings_but_takes_no_other_metric(run):
    nk.ItemKNN(metric=lambda a, b: 1.0).fit(CRITICS).save("own.nearkin")
    assert run("info own.nearkin --format json")["ratings"] == 35
    assert run("evaluate own.nearkin --format json") == run("evaluate r.csv --format json")
    run("recommend own.nearkin --user Toby --metric pearson", status=1)
    assert "--metric MODULE:NAME" in run.said


def test_every_model_takes_threads(run):
    assert run("recommend r.csv --all-users --model ease --threads 1") == run(
        "recommend r.csv --all-users --model ease"
    )


def test_an_update_that_moves_the_scale_says_so(run, tmp_path):
    (tmp_path / "few.csv").write_text("user,item,rating\nann,tea,5\nbob,tea,3\n")
    (tmp_path / "new.csv").write_text("user,item,rating\ncy,tea,9\n")
    run("fit few.csv -o m.nearkin")
    run("update m.nearkin new.csv")
    assert "were stars from 1 to 5 and are now stars from 1 to 10" in run.said
