import errno
import os

import pytest

from nearkin import InputError
from nearkin.storage.atomic import replacing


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
