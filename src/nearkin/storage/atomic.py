"""Writing a file all at once: a reader sees the old content or the new, never a part."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nearkin.core.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes the place of `path` if the block succeeds.

    On any failure, Ctrl-C included, `path` stays as it was. A link is followed, an existing file keeps
    its permissions, and the temporary name ends as the target's does. An `OSError` becomes an `InputError`.
    """
    target = Path(os.path.realpath(path))
    temporary = _hidden_beside(target)
    try:
        mode = _mode_to_keep(target)
        temporary.touch(0o666 if mode is None else mode | 0o600, exist_ok=False)
        yield temporary
        _flush(temporary, os.O_RDWR)
        if mode is not None:
            temporary.chmod(mode)
        temporary.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    flush_folder(target.parent)


@contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """As `replacing`, for a folder. It replaces nothing but an empty one."""
    target = Path(os.path.realpath(path))
    temporary = _hidden_beside(target)
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"Will not write over {os.fspath(path)!r}. Name a new or an empty folder.")
        temporary.mkdir()
        yield temporary
        temporary.replace(target)
    except OSError as error:
        if error.strerror is None:  # not the file system's, but a lost connection or the like
            raise
        raise _cannot_write(path, error) from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    flush_folder(target.parent)


def is_stream(path: Path) -> bool:
    """Such as /dev/null or a pipe, which is written to and not replaced."""
    return path.is_char_device() or path.is_fifo()


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """Find before long work what `replacing` would refuse after it."""
    target = Path(os.path.realpath(path))
    try:
        _mode_to_keep(target)
        if not os.access(target.parent, os.W_OK):
            raise OSError("its folder is read-only")
    except OSError as error:
        raise _cannot_write(path, error) from error


def _hidden_beside(target: Path) -> Path:
    """The end of the name is kept for writers that go by the suffix, and cut to leave room for the rest."""
    return target.parent / f".{secrets.token_hex(6)}.{target.name[-48:]}"


def _cannot_write(path: str | os.PathLike[str], error: OSError) -> InputError:
    has_folder = Path(os.path.realpath(path)).parent.exists()
    cause = str(error.strerror or error) if has_folder else "its folder does not exist"
    return InputError(f"Cannot write {os.fspath(path)!r}: {cause[:1].lower()}{cause[1:]}.")


def flush_folder(folder: Path) -> None:
    """Make the names in a folder outlast a power cut."""
    with suppress(OSError):  # Windows and some network file systems cannot flush a folder
        _flush(folder, os.O_RDONLY)


def _mode_to_keep(target: Path) -> int | None:
    """The permissions of the file to be replaced, or None if there is none."""
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError("it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
    if not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    return stat.S_IMODE(mode)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
