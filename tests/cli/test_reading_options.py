"""The options about reading, as a user types them."""

import json
import shlex
from pathlib import Path

import pytest

from nearkin.cli import main

FILES = {
    "monday.csv": "slip,user,item,what\n1,ann,tea,view\n1,ann,jam,view\n",
    "tuesday.csv": "slip,user,item,what\n2,bob,tea,sniff\n3,,jam,view\n",
    "bare.csv": "x1,ann,5\nx1,bob,4\nx2,cy,3\n",
    "baskets.csv": "tea,jam,bread\nmilk,tea\nbread\n",
    "people.dat": "ann::Oslo::25\nbob::Rome::31\n",
    "pairs.csv": "x1;ann\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(command, status=0):
        assert main(shlex.split(command)) == status
        out, run.said = capsys.readouterr()
        return json.loads(out) if "--format json" in command else out

    return run


def test_several_files_with_baskets_kinds_and_weights(run):
    options = "--basket-column slip --event-column what --weights 'view=2, sniff=7'"
    facts = run(f"info monday.csv tuesday.csv {options} --format json")
    assert (facts["users"], facts["ratings"], facts["read_from"]["basket"]) == (2, 3, "column slip")
    assert facts["histogram"][-1]["to"] == 7
    run(f"similar monday.csv tuesday.csv {options} --all-items -o tuesday.csv", 1)
    assert Path("tuesday.csv").read_text() == FILES["tuesday.csv"]


@pytest.mark.parametrize(
    "command", ["info", "similar --all-items", "recommend --all-users", "fit -o m.nearkin"]
)
def test_with_no_header_a_command_says_what_it_took(run, command):
    run(f"{command} bare.csv")
    assert "column 1 for 2 users, column 2 for 3 items, column 3 for ratings." in run.said
    run(f"{command} bare.csv --names item,user,rating")
    assert "no header" not in run.said


def test_the_refusal_of_baskets_names_the_flag(run):
    run("info baskets.csv", 1)
    assert "--layout baskets" in run.said
    assert run("info baskets.csv --layout baskets --format json")["ratings"] == 6


@pytest.mark.parametrize("option", ["--missing 0", "--user-column 2", "--no-header", "--duplicates sum"])
@pytest.mark.parametrize("command", ["info", "similar --all-items", "recommend --all-users"])
def test_reading_options_beside_a_saved_model_are_refused(run, command, option):
    run("fit bare.csv -o m.nearkin")
    run(f"{command} m.nearkin {option}", 1)
    assert f"{option.split()[0]} does not apply to a saved model" in run.said


def test_beside_a_saved_model_the_options_describe_the_pairs(run):
    run("fit bare.csv --names item,user,rating --model baseline -o m.nearkin")
    [row] = run("predict m.nearkin pairs.csv --names item,user --format json")
    assert (row["user"], row["item"]) == ("ann", "x1")
    run("predict m.nearkin pairs.csv --missing 0", 1)
    assert "--missing does not apply to a file of pairs" in run.said


def test_options_about_a_table_of_users(run):
    command = "info bare.csv --names item,user,rating --user-info people.dat --format json"
    assert run(command)["user_info"]["title"] == "2"
    assert run(f"{command} --title-column none")["user_info"]["title"] is None
    assert run(f"{command} --info-names id,town,age")["user_info"]["columns"] == ["town", "age"]
    run(f"{command.replace(' --format json', '')} --info-names id,town", 1)
    assert "--info-names has 2 names for 3 columns" in run.said


@pytest.mark.parametrize("option", ["--title-column 2", "--weights view", "--sheet first"])
def test_an_option_that_cannot_apply_is_refused(run, option):
    run(f"info bare.csv {option}", 1)
    assert option.split()[0] in run.said
