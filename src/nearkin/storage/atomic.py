"""Writing a file all at once: a reader sees the old content or the new, never a part."""

import os
import secrets
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nearkin.core.errors import InputError


class _Terminated(BaseException):
    """A signal asked the process to end."""


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Let `finally` blocks run before SIGTERM or SIGHUP ends the process. A caller's own handler stays."""

    def unwind(number: int, frame: object) -> None:
        raise _Terminated(number)

    is_main = threading.current_thread() is threading.main_thread()  # no other thread may set handlers
    ending = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in ending if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    except _Terminated as ended:
        if taken:
            signal.signal(ended.args[0], signal.SIG_DFL)
            signal.raise_signal(ended.args[0])
        raise
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Keep other processes from saving a model at `path` until the `with` block ends.

    Load, change and save a model inside the block, and no change that is made at the same time is lost.

    Parameters
    ----------
    path : str or path
        The model file.

    Examples
    --------
    >>> nk.ItemKNN().fit(nk.datasets.critics()).save("films.nearkin")
    >>> with nk.locked("films.nearkin"):
    ...     nk.load("films.nearkin").without_user("Toby").save("films.nearkin")
    """
    from filelock import FileLock

    check_replaceable(path)
    target = Path(os.path.realpath(path))
    lock = FileLock(target.with_name(f".{target.name[-48:]}.lock"), is_singleton=True)
    with _unwinding_on_signals(), lock:
        try:
            yield
        finally:
            if lock.lock_counter == 1:  # a waiter that then gets the removed file starts again
                with suppress(OSError):
                    os.unlink(lock.lock_file)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes the place of `path` if the block succeeds.

    On any failure, Ctrl-C included, `path` stays as it was. A link is followed, an existing file keeps
    its permissions, and the temporary name ends as the target's does. An `OSError` becomes an `InputError`.
    """
    target = Path(os.path.realpath(path))
    temporary = _hidden_in(target.parent, target.name)
    with _unwinding_on_signals():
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
    """Yield an empty folder, whose files go to `path` if the block succeeds. `path` must be new or empty."""
    target = Path(os.path.realpath(path))
    # An empty folder is filled and not replaced, since it may be a mount point or someone's working folder.
    home = target if target.is_dir() else target.parent
    temporary = _hidden_in(home, target.name)
    with _unwinding_on_signals():
        try:
            if target.exists() and (not target.is_dir() or any(target.iterdir())):
                raise InputError(f"Will not write over {os.fspath(path)!r}. Name a new or an empty folder.")
            temporary.mkdir()
            yield temporary
            if home == target:
                for file in sorted(temporary.iterdir()):
                    file.replace(target / file.name)
            else:
                temporary.replace(target)
        except OSError as error:
            if error.strerror is None:  # not the file system's, but a lost connection or the like
                raise
            raise _cannot_write(path, error) from error
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
    flush_folder(home)


def is_stream(path: Path) -> bool:
    """Whether `path` is a stream such as /dev/null or a pipe, which is written to and not replaced."""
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


def _hidden_in(folder: Path, name: str) -> Path:
    """A new hidden name that ends as `name` does, for writers that go by the suffix."""
    return folder / f".{secrets.token_hex(6)}.{name[-48:]}"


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
    if os.path.ismount(target):
        raise OSError("it is a mount point, which cannot be replaced; mount its folder instead")
    return stat.S_IMODE(mode)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
            import fcntl

            with suppress(OSError):  # network file systems lack it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
