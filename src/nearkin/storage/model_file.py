"""The model file: a header, a JSON index, aligned raw data and a checksum. See docs/model-files.md."""

import json
import mmap
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash

from nearkin.core.errors import InputError
from nearkin.storage.atomic import locked, replacing
from nearkin.storage.model_tree import ALIGNMENT, pack, unpack

MAGIC = b"\x89NEARKIN"
VERSION = 2
SUFFIX = ".nearkin"

_HEADER = struct.Struct("<8sQQQ")  # magic, version, bytes in the file, bytes in the index
_CHECKSUM_BYTES = 16


def write_model(path: str | os.PathLike[str], tree: Any) -> None:
    """Save JSON-like data whose leaves may also be arrays, `Ids`, `Matrix`, `Ratings` and `Features`.

    Tuples come back as lists. An object that appears twice is stored once.
    """
    index, pieces = pack(tree)
    text = json.dumps(index, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-(_HEADER.size + len(text)) % ALIGNMENT)
    size = _HEADER.size + len(text) + sum(map(len, pieces)) + _CHECKSUM_BYTES
    checksum = xxhash.xxh3_128()
    with locked(path), replacing(path) as temporary, temporary.open("wb") as file:
        for piece in (memoryview(_HEADER.pack(MAGIC, VERSION, size, len(text)) + text), *pieces):
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())


def read_model(path: str | os.PathLike[str], mapped: bool = False) -> Any:
    """The tree that `write_model` saved, with read-only arrays.

    `mapped` arrays are views of the file, which processes share. Writing into that file then corrupts them.
    """
    name = repr(os.fspath(path))
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            index_size = _check_header(name, file.read(_HEADER.size), size)
            content = _mapped(file) if mapped else _copied(file, size)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {str(error.strerror or error).lower()}.") from error
    body = content[:-_CHECKSUM_BYTES]
    if xxhash.xxh3_128_digest(body) != content[-_CHECKSUM_BYTES:]:
        raise InputError(f"The model file {name} is damaged: its checksum does not match.")
    data_start = _HEADER.size + index_size
    try:
        return unpack(json.loads(bytes(body[_HEADER.size : data_start])), body[data_start:])
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        cause = (
            str(error).partition("\n")[0].rstrip(".")
            if isinstance(error, ValueError)
            else "its index is wrong"
        )
        raise InputError(f"The model file {name} is damaged: {cause}.") from error


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is meant as a model, by its suffix or its first bytes. A pipe is left unread."""
    if Path(path).suffix.lower() == SUFFIX:
        return True
    try:
        if os.fspath(path) == "-" or not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def _mapped(file: BinaryIO) -> memoryview:
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _copied(file: BinaryIO, size: int) -> memoryview:
    """The file in NumPy's memory, which asks for large pages and so fills faster than `bytes`."""
    file.seek(0)
    return memoryview(np.fromfile(file, np.uint8, size)).toreadonly()  # type: ignore[arg-type]


def _check_header(name: str, header: bytes, actual_size: int) -> int:
    """Refuse a file that is not a whole model of this version. Gives the size of the index."""
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise InputError(f"{name} is not a nearkin model file.")
    if len(header) < _HEADER.size:
        raise InputError(f"The model file {name} is cut short: it has only {len(header)} bytes.")
    _, version, size, index_size = _HEADER.unpack(header)
    if version > VERSION:
        raise InputError(
            f"The model file {name} has format {version}, newer than {VERSION}: upgrade nearkin."
        )
    if actual_size < size:
        raise InputError(f"The model file {name} is cut short: it has {actual_size:,} of {size:,} bytes.")
    if version < 1 or actual_size > size or _HEADER.size + index_size + _CHECKSUM_BYTES > size:
        raise InputError(f"The model file {name} is damaged: its header does not fit its content.")
    return int(index_size)
