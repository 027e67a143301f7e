"""The delimiter and the quotes of delimited text, and the little tidying that Arrow's parser needs."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from nearkin.core.errors import InputError
from nearkin.reading.formats.content import Content, File
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.header import HEAD_ROWS

_DELIMITERS = ("::", "\t", ";", ",", "|")
_STAND_IN = "\x1f"  # for a delimiter of several characters, which no parser takes
_SAMPLE_CHARACTERS = 2**13
_QUOTED = {None: rb'"[^"]*+(?:""[^"]*+)*+"', "\\": rb'"(?:[^"\\]++|\\[\s\S])*+"'}


class Punctuation(NamedTuple):
    """How cells are set apart."""

    delimiter: str
    is_quoted: bool = False
    escape: str | None = None
    """What stands before a quote within quotes, if it is not doubled."""

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Parse lines with the `csv` module, which unlike Arrow takes rows of any length."""
        quote = '"' if self.is_quoted else None
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=quote,
            quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
            escapechar=self.escape,
        )


def first_lines(file: File) -> list[str]:
    """The first lines of a text, with their ends."""
    lines = re.finditer(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+", file.data)
    return [line[0].decode() for line in islice(lines, HEAD_ROWS)]


def punctuated(file: File, dialect: Dialect) -> tuple[File, Punctuation]:
    """Find how a text is punctuated. Give it a delimiter of one byte, and no padding around quotes."""
    lines = first_lines(file)
    delimiter = dialect.delimiter or _delimiter([line for line in lines if line.strip()], dialect)
    if len(delimiter.encode()) > 1:
        file, delimiter = (
            File(file.name, file.data[:].replace(delimiter.encode(), _STAND_IN.encode())),
            _STAND_IN,
        )
    if delimiter == " " and any(map(file.holds, (b"  ", b" \n", b"\n ", b" \r", b"\t"))):  # aligned columns
        runs = rb"(?m)(%b)|^[ \t]+|(?<![ \t])[ \t]++(?=\r?$)|[ \t]*([ \t])" % _QUOTED[None]
        file = File(file.name, re.sub(runs, lambda run: run[1] or (b" " if run[2] else b""), file.data))
    return _with_quotes(file, delimiter) if file.holds(b'"') else (file, Punctuation(delimiter))


def _delimiter(lines: list[str], dialect: Dialect) -> str:
    """Choose among the marks that many lines hold. CleverCSV is slow to import, so it settles only ties."""
    counts = {mark: sum(mark in line for line in lines) for mark in _DELIMITERS}
    many = 0 if dialect.is_ragged else 0.4 * len(lines)
    marks = [mark for mark in counts if counts[mark] == len(lines)] or [
        mark for mark in counts if counts[mark] > many
    ]
    if not marks:  # a list of names is not split at its spaces
        are_names = dialect.of_features and not all(re.match(r"\d+ +\S", line) for line in lines[-2:])
        return "\t" if are_names else " "
    if len(marks) == 1 or marks[0] == "::":
        return marks[0]
    from clevercsv import Detector

    found = Detector().detect("".join(lines)[:_SAMPLE_CHARACTERS], delimiters=marks)
    return (found and found.delimiter) or marks[0]


def _with_quotes(file: File, delimiter: str) -> tuple[File, Punctuation]:
    """Check that quotes enclose whole cells. A parser would let one stray quote swallow many rows."""
    edge = re.escape(delimiter.encode()) + rb"\r\n"

    def stray_quote(data: Content, escape: str | None) -> int | None:
        cell = rb"(?<![^%b])%b(?![^%b])" % (edge, _QUOTED[escape], edge)
        within_cell = rb'(?<=[^%b])(?<![%b] )"' % (edge, edge)
        stop = min(data.rfind(b'"') + 2, len(data))  # often only the header has quotes
        end = next(re.compile(rb'(?:[^"]++|%b|%b)*+' % (cell, within_cell)).finditer(data, 0, stop)).end()
        return None if end == stop else end

    for escape in (None, "\\"):
        if stray_quote(file.data, escape) is None:
            return file, Punctuation(delimiter, True, escape)
    padded = rb"(?<![^%b]) *+(%b) *+(?![^%b])" % (edge, _QUOTED[None], edge)
    trimmed = file.data[:] if delimiter == " " else re.sub(padded, rb"\1", file.data)
    if (end := stray_quote(trimmed, None)) is None:
        return File(file.name, trimmed), Punctuation(delimiter, True)
    if delimiter not in ",;":  # tabs and the like need no quotes, so these belong to the titles
        return file, Punctuation(delimiter)
    line = len(trimmed[: end + 1].splitlines())
    raise InputError(f"{file.name}, line {line}: a quote opens a cell but does not close it.")
