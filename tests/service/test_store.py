"""The log and the snapshot, as files."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import nearkin as nk
from nearkin.service.edits import Event, digest
from nearkin.service.store import LOG, SNAPSHOT, Store

IDS = st.sampled_from(
    ["7", "007", " 7", "7.0", "-0", "nan", "user", "item", "\0", "é\n", "9" * 30, digest("7")]
)
EVENTS = st.tuples(IDS, IDS, st.sampled_from([None, 0.0, 0.1, 5.0])) | st.tuples(IDS)


def cells(ratings):
    return {(str(user), str(item)): value for user in ratings for item, value in ratings[user].items()}


def queried(folder, statement):
    with closing(sqlite3.connect(folder / LOG)) as log:
        return log.execute(statement).fetchall()


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.tuples(st.lists(EVENTS.map(lambda row: Event(*row)), max_size=8), st.booleans()), max_size=4)
)
@example([([Event("user", "item", 5.0), Event("user_id", "item_id")], True)])
def test_any_events_and_folds_replay_to_their_net_effect(tmp_path_factory, rounds):
    folder, source = tmp_path_factory.mktemp("log"), nk.Popular().fit({7: {7: 1, 8: 2}, 8: {7: 3}}).data
    expected = cells(source.ratings)
    for events, folds in rounds:
        with closing(Store(folder, 5)) as store:
            store.append(events)
            if folds:
                store.fold()
        for user, item, rating, _ in events:
            expected = {
                cell: value
                for cell, value in expected.items()
                if cell[0] != user or item not in (None, cell[1])
            }
            expected |= {} if rating is None else {(user, item): rating}
    with closing(Store(folder, 5)) as store:
        assert cells(store.edits().applied_to(source).ratings) == expected


def test_an_id_that_spells_a_digest_brings_nobody_back(tmp_path):
    with closing(Store(tmp_path, 5)) as store:
        store.append([Event("u"), Event(digest("u"))])
        assert digest("u") in store.edits().forgotten


def test_a_crash_amid_forgetting_is_made_good_at_the_next_start(tmp_path):
    def holds_secret():
        return any(b"secret" in path.read_bytes() for path in (tmp_path / "crashed").iterdir())

    with closing(Store(tmp_path / "log", 99)) as store:
        store.append([Event("secret", "folded", 1.0)])
        store.fold()
        store.append([Event("secret", "logged", 1.0)])
        store.append([Event("secret")])
        shutil.copytree(tmp_path / "log", tmp_path / "crashed")
    assert holds_secret()
    with closing(Store(tmp_path / "crashed", 99)) as store:
        assert store.is_due
        store.fold()
        assert not holds_secret()


def test_commits_are_synced(tmp_path):
    with closing(Store(tmp_path, 5)) as store:
        assert store._log.execute("PRAGMA synchronous").fetchall() == [(2,)]
    assert queried(tmp_path, "PRAGMA journal_mode") == [("wal",)]


def test_a_fold_empties_the_log_and_a_lost_snapshot_is_noticed(tmp_path):
    with closing(Store(tmp_path, 5)) as store:
        store.append([Event("u", f"item{at}", 1.0) for at in range(5)])
        store.fold()
        assert not store.is_due
        assert store.edits().added.n_ratings == 5
    assert queried(tmp_path, "SELECT count(*) FROM events") == [(0,)]
    (tmp_path / SNAPSHOT).unlink()
    with pytest.raises(nk.InputError, match="snapshot"):
        Store(tmp_path, 5)
