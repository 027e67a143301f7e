"""A file's bytes: loaded, unpacked, and as UTF-8."""

import codecs
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable
from mmap import ACCESS_COPY, mmap
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.core.errors import InputError, Option, warn
from nearkin.reading.names import listed

Content = bytes | mmap

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)
_ALWAYS_ALLOWED = 2**29
_MOST_EXPANSION = 200
_BLOCK = 2**22
# What Windows programs save. Left to choose among more, chardet takes a lone "ë" or "ñ" for Baltic.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5"
)
_LINE_BEYOND_ASCII = re.compile(rb"(?m)^[^\n\x80-\xff]*+[\x80-\xff].*")
_is_no_data = re.compile(r"[._]|(readme|licen[sc]e|thumbs\.db|desktop\.ini)\b", re.IGNORECASE).match


class File(NamedTuple):
    """The content of one file."""

    name: str
    """What messages call it."""
    data: Content
    path: str | None = None
    """A file on disk that holds exactly `data`, if there is one."""

    def holds(self, part: bytes) -> bool:
        """Whether some bytes occur. On a mapped file, `in` would compare single bytes."""
        return self.data.find(part) >= 0

    def error(self, *message: str | Option) -> InputError:
        """Make an error that names the file."""
        return InputError(f"{self.name}: ", *message)


def loaded(path: str) -> File:
    """Map a file, or read standard input for "-". A copy would take longer than all that looks at it."""
    if path == "-":
        return File("Standard input", sys.stdin.buffer.read())
    with open(path, "rb") as file:
        if not os.fstat(file.fileno()).st_size:  # empty, or a pipe
            return File(printable_name(path), file.read())
        return File(printable_name(path), mmap(file.fileno(), 0, access=ACCESS_COPY), path)


def printable_name(path: str) -> str:
    """A path as text that can be written anywhere, even if its bytes are not UTF-8."""
    return path.encode(errors="replace").decode()


def files_under(folder: str) -> list[str]:
    """The paths of the files of data in a folder and those below it, in order."""
    found = (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names)
    return [
        os.path.join(folder, path) for path in _data_files(os.path.relpath(path, folder) for path in found)
    ]


def most_unpacked(packed: int) -> int:
    """How large a compressed file or a workbook of this size may become."""
    return max(_ALWAYS_ALLOWED, _MOST_EXPANSION * packed)


def check_unpacked(size: int, limit: int, file: File) -> None:
    """Refuse a file that unpacks past the limit."""
    if size > limit:
        raise file.error(
            f"unpacks to over {_ALWAYS_ALLOWED >> 20} MB and over {_MOST_EXPANSION} times its size. "
            "If that is right, save it as plain CSV."
        )


def gunzipped(file: File, limit: int) -> File:
    """Unpack a gzip file to at most `limit` bytes. Any other file stays as it is."""
    if file.data[:2] != b"\x1f\x8b":
        return file
    plain = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(file.data)) as packed:
            while plain.write(packed.read(_BLOCK)):
                check_unpacked(plain.tell(), limit, file)
    except (OSError, EOFError, zlib.error) as error:
        raise file.error(f"the gzip data is damaged ({error}).") from error
    return File(file.name, plain.getvalue())


def unzipped(file: File, chosen: str | None, limit: int) -> list[File] | None:
    """Unpack the files of a zip archive, or just the `chosen` one. None if this is no archive of files."""
    if file.data[:4] != b"PK\x03\x04":
        return None
    try:
        with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
            check_unpacked(sum(part.file_size for part in archive.infolist()), limit, file)
            if any(name == "mimetype" or name.startswith("xl/") for name in archive.namelist()):
                return None  # a workbook
            names = _data_files(name for name in archive.namelist() if not name.endswith("/"))
            wanted = [name for name in names if chosen in (None, name, PurePath(name).name)]
            if not wanted:
                raise file.error(f"the archive has no file {chosen or 'of data'!r}. It has {listed(names)}.")
            return [File(f"{file.name}/{name}", archive.read(name)) for name in wanted]
    except InputError:
        raise
    except ZIP_ERRORS as error:
        raise file.error(f"this is not a readable zip archive or xlsx workbook ({error}).") from error


def as_utf8(file: File, encoding: str | None) -> File:
    """Convert text to UTF-8 with no byte order mark."""
    data = file.data
    if encoding is None and b"\0" not in data[:4096] and _is_utf8(data):
        return File(file.name, data[3:]) if data[:3] == codecs.BOM_UTF8 else file
    try:
        text = data[:].decode(encoding or _likely_encoding(file))
    except (LookupError, UnicodeError) as error:
        raise file.error(f"{error}. Set ", Option("encoding"), ".") from error
    return File(file.name, text.encode(errors="replace").removeprefix(codecs.BOM_UTF8))


def _data_files(paths: Iterable[str]) -> list[str]:
    """Order the paths within a folder or archive, with part 9 before part 11. Hidden files and notes go."""
    kept = [path for path in paths if not any(map(_is_no_data, _plain_parts(path)))]
    return sorted(kept, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), path))


def _plain_parts(path: str) -> list[str]:
    """The names in a path, but for partitions such as _day=1."""
    return [part for part in PurePath(path).parts if "=" not in part]


def _likely_encoding(file: File) -> str:
    import chardet

    # chardet scores only the first 16 kB, whatever `max_bytes` is, and lines of ASCII tell it nothing.
    telling = file.data[:] if file.holds(b"\0") else b"\n".join(_LINE_BEYOND_ASCII.findall(file.data))
    guess = chardet.detect(telling, include_encodings=_ENCODINGS.split(), max_bytes=len(telling))
    if (encoding := guess["encoding"]) is None:
        raise file.error("this is not text, gzip, zip, Parquet or an xlsx workbook.")
    if guess["confidence"] <= chardet.MINIMUM_THRESHOLD:
        line = telling[:60].partition(b"\n")[0].decode(encoding, "ignore").strip()
        warn(
            f"{file.name}: guessed the encoding {encoding}, which gives {line!r}. Set ",
            Option("encoding"),
            ".",
        )
    return encoding


def _is_utf8(data: Content) -> bool:
    """Check in place, since decoding a large file would take several times its size."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
