"""A file's bytes: unpacked, and as UTF-8."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from mmap import ACCESS_COPY, mmap

import numpy as np
import pyarrow as pa

from nearkin.core.errors import InputError, warn

Content = bytes | mmap

_ALWAYS_ALLOWED = 2**29
_MOST_EXPANSION = 200
_BLOCK = 2**22
# What Windows programs save. Left to choose among more, chardet takes a lone "ë" or "ñ" for Baltic.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5"
)
_SET_ENCODING = "Set encoding= (--encoding, or --info-encoding for a table of items or users)."
_LINE_BEYOND_ASCII = re.compile(rb"(?m)^[^\n\x80-\xff]*+[\x80-\xff].*")


def most_unpacked(packed: int) -> int:
    """How large a compressed file or a workbook of this size may become."""
    return max(_ALWAYS_ALLOWED, _MOST_EXPANSION * packed)


def too_large(source: str) -> InputError:
    return InputError(
        f"{source}: unpacks to over {_ALWAYS_ALLOWED >> 20} MB and over {_MOST_EXPANSION} times its size. "
        "If that is right, save it as plain CSV."
    )


def bytes_of(source: str) -> Content:
    """All of a file, or of standard input for "-". A copy would take longer than all that looks at it."""
    if source == "-":
        return sys.stdin.buffer.read()
    with open(source, "rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_COPY) if os.fstat(file.fileno()).st_size else file.read()


def holds(data: Content, part: bytes) -> bool:
    """On a mapped file, `in` compares single bytes."""
    return data.find(part) >= 0


def unpacked(data: Content, source: str) -> Content:
    if data[:2] != b"\x1f\x8b":
        return data
    plain = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            while plain.write(packed.read(_BLOCK)):
                if plain.tell() > most_unpacked(len(data)):
                    raise too_large(source)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source}: the gzip data is damaged ({error}).") from error
    return plain.getvalue()


def as_utf8(data: Content, encoding: str | None, source: str) -> Content:
    """The very same object where nothing had to change."""
    if encoding is None and b"\0" not in data[:4096] and _is_utf8(data):
        return data[3:] if data[:3] == codecs.BOM_UTF8 else data
    encoding = encoding or _likely_encoding(data[:], source)
    try:
        return data[:].decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{source}: {error}. {_SET_ENCODING}") from error


def _likely_encoding(data: bytes, source: str) -> str:
    import chardet

    # chardet scores only the first 16 kB, whatever `max_bytes` is, and lines of ASCII tell it nothing.
    telling = data if b"\0" in data else b"\n".join(_LINE_BEYOND_ASCII.findall(data))
    guess = chardet.detect(telling, include_encodings=_ENCODINGS.split(), max_bytes=len(telling))
    if (encoding := guess["encoding"]) is None:
        raise InputError(f"{source}: this is not text, gzip, Parquet or an xlsx workbook.")
    if guess["confidence"] <= chardet.MINIMUM_THRESHOLD:
        line = telling[:60].partition(b"\n")[0].decode(encoding, "ignore").strip()
        warn(f"{source}: guessed the encoding {encoding}, which gives {line!r}. {_SET_ENCODING}")
    return encoding


def _is_utf8(data: Content) -> bool:
    """Checked in place: decoding a large file would take several times its size."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
