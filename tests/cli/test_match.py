"""`nearkin match`: duplicate names in one table, and the names of one table in another."""

import json
import shlex

import pytest

from nearkin.cli import main

FIRMS = """code,company,town
007,Acme Trading Ltd,Leeds
008,Zenith Works,York
009,"ACME Trading, Ltd.",Hull
010,,Bath
011,Müller Söhne,Ely
012,,Rye
013,Muller Sohne,Wells
014,Acme Trading Ltd,Ripon
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "firms.csv").write_text(FIRMS)
    (tmp_path / "new.txt").write_text("name\nzenith works\nNobody At All\nAcme Tradin Ltd\n")

    def run(command, status=0):
        assert main(shlex.split(f"match {command} --format json")) == status
        out, run.said = capsys.readouterr()
        return [tuple(row.values()) for row in json.loads(out or "[]")]

    return run


def test_each_pair_of_duplicates_comes_once(run):
    found = run("firms.csv --column company")
    assert sorted((row[0], row[2], row[4]) for row in found) == [(1, 3, 1), (1, 8, 1), (3, 8, 1), (5, 7, 1)]
    assert (5, "Müller Söhne", 7, "Muller Sohne", 1) in found


def test_groups_leave_out_blanks_and_loners(run):
    found = run("firms.csv --column company --id-column code --groups")
    assert [row[:2] for row in found] == [(1, "007"), (1, "009"), (1, "014"), (2, "011"), (2, "013")]


def test_one_list_against_another(run):
    found = run("new.txt firms.csv --other-column company --other-id-column code -n 1 --min-score 0.7")
    assert [(row[0], row[2]) for row in found] == [(1, "008"), (3, "014")]
    assert found[0][-1] == 1 > found[1][-1] > 0.7


def test_other_formats_and_a_bare_list(run, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"name": "Acme"}\n{"name": null}\n{"name": "ACME"}\n')
    assert run("a.jsonl") == [(1, "Acme", 3, "ACME", 1)]
    (tmp_path / "bare.txt").write_text("Acme\nACME\n")
    assert run("bare.txt") == [(1, "Acme", 2, "ACME", 1)]
    assert run("bare.txt --header") == []
    run("new.txt")
    assert "took 'name' for the header" in run.said


def test_a_join_is_never_cut_short(run, tmp_path):
    (tmp_path / "same.csv").write_text("name\n" + "Acme\n" * 150)
    assert len(run("same.csv")) == 150 * 149 // 2


@pytest.mark.parametrize("options", ["", "--groups"])
def test_no_match_is_said(run, options):
    assert run(f"new.txt {options}") == []
    assert "lower --min-score" in run.said


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("firms.csv", "with --column"),
        ("firms.csv --column compny", "company"),
        ("new.txt firms.csv", "with --other-column"),
        ("new.txt --other-column name", "need a second file"),
        ("new.txt new.txt --groups", "leave out OTHER"),
    ],
)
def test_what_is_wrong_is_named(run, command, said):
    run(command, status=1)
    assert said in run.said
