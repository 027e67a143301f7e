import errno
import fcntl
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from nearkin import InputError
from nearkin.storage.atomic import check_replaceable, locked, new_folder, replacing


def write(path, text, then=None):
    with replacing(path) as temporary:
        temporary.write_text(text)
        if then:
            raise then


def test_the_target_changes_only_at_the_end(tmp_path):
    target = tmp_path / "out.csv.gz"
    target.write_text("old")
    with replacing(target) as temporary:
        temporary.write_text("new")
        assert target.read_text() == "old"
        assert temporary.name.endswith(".csv.gz")
    assert target.read_text() == "new"
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), InputError)],
)
def test_a_failure_leaves_the_target_and_nothing_else(tmp_path, failure, seen):
    target = tmp_path / "out"
    target.write_text("old")
    with pytest.raises(seen):
        write(target, "new", failure)
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_permissions_are_the_usual_ones_or_those_of_the_old_file(tmp_path):
    usual, target = tmp_path / "usual", tmp_path / "out"
    usual.touch()
    write(target, "first")
    assert target.stat().st_mode == usual.stat().st_mode
    target.chmod(0o600)
    with replacing(target) as temporary:
        assert temporary.stat().st_mode & 0o777 == 0o600
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_the_longest_name_works(tmp_path):
    write(tmp_path / ("n" * 255), "new")
    assert (tmp_path / ("n" * 255)).read_text() == "new"


def test_errors_name_the_target_and_the_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    causes = {"": "it is a folder", "no/out": "its folder does not exist", "pipe": "it is not a regular file"}
    for name, cause in causes.items():
        with pytest.raises(InputError) as caught:
            write(tmp_path / name, "new")
        assert str(caught.value) == f"Cannot write {str(tmp_path / name)!r}: {cause}."


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path):
    """A mount point cannot be replaced."""
    inode = tmp_path.stat().st_ino
    with new_folder(tmp_path) as folder:
        (folder / "part").write_text("new")
    assert (os.listdir(tmp_path), tmp_path.stat().st_ino) == (["part"], inode)


def test_a_file_that_is_a_mount_point_is_refused_before_the_work(tmp_path, monkeypatch):
    (tmp_path / "out").touch()
    monkeypatch.setattr(os.path, "ismount", lambda path: True)
    with pytest.raises(InputError, match="mount its folder"):
        check_replaceable(tmp_path / "out")


@pytest.mark.parametrize("writing", ["replacing(path)", "new_folder(path)", "locked(path), replacing(path)"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_process_and_leaves_nothing(tmp_path, writing, number):
    program = (
        f"import signal, sys\nfrom nearkin.storage.atomic import *\npath = sys.argv[1]\n"
        f"signal.signal({int(number)}, signal.SIG_DFL)\nwith {writing}: signal.raise_signal({int(number)})"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "out"]).returncode == -number
    assert os.listdir(tmp_path) == []


def test_the_callers_own_signal_handler_stays(tmp_path):
    caught = []
    before = signal.signal(signal.SIGTERM, lambda *_: caught.append(True))
    try:
        with replacing(tmp_path / "out"):
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (caught, os.listdir(tmp_path)) == ([True], ["out"])


def test_on_macos_the_drive_is_told_to_flush(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: commands.append(command))
    write(tmp_path / "out", "new")
    assert commands == [51, 51]  # the file, and its folder


def test_no_change_under_the_lock_is_lost(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def add_one(_):
        with locked(counter), locked(counter):
            write(counter, str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert (counter.read_text(), os.listdir(tmp_path)) == ("40", ["counter"])
