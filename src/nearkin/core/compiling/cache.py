"""Object files on disk, each named by a digest of all that went into it, and guarded by a checksum."""

import hashlib
import marshal
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nearkin.core.compiling.signatures import Type

PREBUILT = Path(__file__).with_name("prebuilt")
"""Filled when the package is built, and never written afterwards."""

_CHECKSUM_BYTES = 32


class Call(NamedTuple):
    """A linked function that some machine code calls, and the symbol by which it does."""

    symbol: str
    module: str
    name: str
    signature: Type


class ObjectFile(NamedTuple):
    """The machine code of one function."""

    code: bytes
    calls: tuple[Call, ...]
    imports: tuple[str, ...]
    """The other symbols that it needs from the process."""
    numba_version: str
    """Empty unless it needs Numba's runtime, as code that allocates does."""


def user_folder() -> Path:
    """Where code that is compiled at run time goes. All of a user's installs share it."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen, "nearkin")
    from platformdirs import user_cache_path

    return user_cache_path("nearkin", appauthor=False) / "kernels"


def read(key: str) -> ObjectFile | None:
    """The file stored under `key`, unless it is missing or damaged."""
    for folder in _folders():
        with suppress(OSError):
            stored = (folder / key).read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == _checksum(key, payload):
                code, calls, *rest = marshal.loads(payload)
                return ObjectFile(code, tuple(map(Call._make, calls)), *rest)
    return None


def write(folder: Path, key: str, file: ObjectFile) -> None:
    """Store `file` under `key`.

    It needs no lock or temporary file: a reader of a file that is half written, or that two
    processes wrote at once, finds a wrong checksum and compiles.
    """
    payload = marshal.dumps((file.code, tuple(map(tuple, file.calls)), *file[2:]))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / key).write_bytes(_checksum(key, payload) + payload)


def _folders() -> Iterator[Path]:
    yield PREBUILT
    yield user_folder()


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()
