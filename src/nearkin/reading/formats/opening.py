"""Any files as one table. The content tells the format, so a name may lie and a pipe needs none."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from nearkin.core.errors import InputError
from nearkin.reading.formats import content
from nearkin.reading.formats.content import File
from nearkin.reading.formats.delimited import delimited_table
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.joining import joined
from nearkin.reading.formats.json_tables import is_json, json_table
from nearkin.reading.formats.parquet import is_parquet, parquet_folder, parquet_table
from nearkin.reading.formats.workbook import is_workbook, workbook_table
from nearkin.reading.table import SourceTable

FilePath = str | os.PathLike[str]


class Format(NamedTuple):
    """A kind of file."""

    name: str
    fits: Callable[[File], bool]
    parse: Callable[[File, Dialect], SourceTable]
    options: tuple[str, ...]
    """Those of `Dialect` that have an effect. A format with "encoding" among them is handed UTF-8."""


_OF_GRIDS = ("header", "names", "decimal")
PARQUET = Format("Parquet", is_parquet, parquet_table, ("decimal",))
FORMATS = (
    PARQUET,
    Format("a workbook", is_workbook, workbook_table, (*_OF_GRIDS, "sheet")),
    Format("JSON", is_json, json_table, (*_OF_GRIDS, "encoding")),
    Format("delimited text", lambda file: True, delimited_table, (*_OF_GRIDS, "encoding", "delimiter")),
)
"""The first that fits is used. Formats of text come last."""

_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password. Save it as plain xlsx or CSV",
    b"%%MatrixMarket": "a Matrix Market file. Load it with scipy.io.mmread, and give that to Ratings",
}


def open_table(paths: FilePath | Sequence[FilePath], dialect: Dialect) -> SourceTable:
    """Parse a file, a folder or an archive, or several of them end to end."""
    given = list(paths) if isinstance(paths, list | tuple) and paths else [paths]
    names = []
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Expected a file name, not {path!r:.40}. For data, use Ratings or Features.")
        names.append(os.path.expanduser(path))
    source = f"{content.printable_name(names[0])} and {len(names) - 1} more"
    table = joined([_open_path(name, dialect) for name in names], source)
    if not table.n_rows:
        raise table.error("There are no rows of data.")
    return replace(table, may_hide_header=dialect.header is None and not table.has_header)


def _open_path(path: str, dialect: Dialect) -> SourceTable:
    name = content.printable_name(path)
    try:
        if not os.path.isdir(path):
            return _open_file(content.loaded(path), dialect)
        if not (files := content.files_under(path)):
            raise InputError(f"{name}: this folder holds no files of data.")
        if is_parquet(content.loaded(files[0])):
            dialect.refuse_all_but(PARQUET.options, f"{name}, which is Parquet")
            return parquet_folder(path, dialect)
        return joined([_open_file(content.loaded(file), dialect) for file in files], name)
    except OSError as error:
        raise InputError(f"Cannot read {name!r}: {str(error.strerror or error).lower()}.") from error


def _open_file(file: File, dialect: Dialect) -> SourceTable:
    room = content.most_unpacked(len(file.data))
    file = content.gunzipped(file, room)
    if (members := content.unzipped(file, dialect.sheet, room)) is None:
        return _parse(file, dialect)
    tables = []
    for member in members:
        member = content.gunzipped(member, room)
        room -= len(member.data)
        tables.append(_parse(member, replace(dialect, sheet=None)))
    return joined(tables, file.name, is_archive=True)


def _parse(file: File, dialect: Dialect) -> SourceTable:
    for start, advice in _UNSUPPORTED.items():
        if file.data[: len(start)] == start:
            raise file.error(f"this is {advice}.")
    found = next((kind for kind in FORMATS if "encoding" not in kind.options and kind.fits(file)), None)
    if found is None:
        file = content.as_utf8(file, dialect.encoding)
        found = next(kind for kind in FORMATS if "encoding" in kind.options and kind.fits(file))
    dialect.refuse_all_but(found.options, f"{file.name}, which is {found.name}")
    return found.parse(file, dialect)
