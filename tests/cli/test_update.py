import subprocess
import sys

import pytest

import nearkin as nk
from nearkin.cli import main


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_updates_that_run_at_once_all_apply(tmp_path):
    nk.Popular().fit([(user, item, 1 + (user + item) % 5) for user in range(9) for item in range(9)]).save(
        "m.nearkin"
    )
    (tmp_path / "a.csv").write_text("user,item,rating\n20,1,5\n")
    (tmp_path / "b.csv").write_text("user,item,rating\n21,1,5\n")
    # Each run pauses after loading, so that without a lock all three would start from the same model.
    program = (
        "import sys, time, nearkin as nk; from nearkin.cli import main; save = nk.Recommender.save\n"
        "nk.Recommender.save = lambda *given: (time.sleep(0.5), save(*given))\n"
        "sys.exit(main(['update', 'm.nearkin', *sys.argv[1:]]))"
    )
    changes = [["a.csv"], ["b.csv"], ["--forget", "7"]]
    runs = [subprocess.Popen([sys.executable, "-c", program, *change]) for change in changes]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert list(nk.load("m.nearkin").ratings) == [0, 1, 2, 3, 4, 5, 6, 8, 20, 21]


def test_one_more_purchase_adds_to_the_total(tmp_path):
    (tmp_path / "old.csv").write_text("user,item,rating\nann,tea,12\nann,tea,1\nbob,tea,2\nbob,jam,1\n")
    (tmp_path / "new.csv").write_text("user,item,rating\nann,tea,1\n")
    assert main(["fit", "old.csv", "--duplicates", "sum", "-o", "m.nearkin"]) == 0
    assert main(["update", "m.nearkin", "new.csv"]) == 0
    assert nk.load("m.nearkin").ratings["ann"] == {"tea": 14}


@pytest.mark.parametrize("stray", [-1, 50])
def test_a_rating_off_the_scale_is_refused_and_nothing_is_saved(tmp_path, capsys, stray):
    nk.Popular().fit([(user, item, 1 + (user + item) % 5) for user in range(20) for item in range(9)]).save(
        "m.nearkin"
    )
    (tmp_path / "new.csv").write_text(f"user,item,rating\n30,1,4\n30,2,{stray}\n")
    assert main(["update", "m.nearkin", "new.csv"]) == 1
    assert f"rating {stray} of user 30 for item 2 is off the scale of 1 to 5" in capsys.readouterr().err
    assert 30 not in nk.load("m.nearkin").ratings


def test_a_repeat_purchase_shows_in_what_update_and_info_say(tmp_path, capsys):
    (orders := tmp_path / "orders.csv").write_text("customer,product,quantity\nann,tea,2\nbob,tea,1\n")
    nk.Popular().fit(nk.read(orders), feedback="clicks").save(model := str(tmp_path / "m.nearkin"))
    assert (main(["update", model, str(orders)]), main(["info", model])) == (0, 0)
    said = capsys.readouterr()
    assert "with 4 events; it had 2" in said.err
    assert "2; they add up" in said.out
    assert "values that all count as 1" in said.out
