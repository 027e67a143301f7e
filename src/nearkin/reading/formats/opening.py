"""Any file as a sheet. The content tells the format, so a name may lie and a pipe needs none."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from nearkin.core.errors import InputError, check_choice
from nearkin.reading.arrow import table_of
from nearkin.reading.formats.content import as_utf8, bytes_of, holds, unpacked
from nearkin.reading.formats.delimited import delimited_sheet, plan_of
from nearkin.reading.formats.header import Dialect
from nearkin.reading.formats.json_tables import json_sheet
from nearkin.reading.formats.workbook import workbook_sheet
from nearkin.reading.sheet import Sheet

FilePath = str | os.PathLike[str]
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password. Save it as plain xlsx or CSV",
    b"%%MatrixMarket": "a Matrix Market file. Load it with scipy.io.mmread, and give that to Ratings",
}
_starts_as_json = re.compile(rb'\s*+((```|//).*\n\s*+){0,9}(\{\s*["}/]|\[\s*([][{"/]|\d+\s*,))').match


def open_sheet(path: FilePath, dialect: Dialect, of_features: bool = False) -> Sheet:
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"Expected a file name, not {type(path).__name__}. For data, use Ratings or Features."
        )
    check_choice("decimal", dialect.decimal, (None, ".", ","))
    if dialect.delimiter is not None:
        dialect = replace(
            dialect, delimiter={"\\t": "\t", "tab": "\t"}.get(dialect.delimiter, dialect.delimiter)
        )
        if not dialect.delimiter or re.search('["\r\n\0\ud800-\udfff]', dialect.delimiter):
            raise InputError(f"{dialect.delimiter!r} cannot be a delimiter.")
    name = os.path.expanduser(path)
    source = "Standard input" if name == "-" else name
    try:
        sheet = (
            _parquet_sheet(name, source)
            if os.path.isdir(name)
            else _file_sheet(name, dialect, source, of_features)
        )
    except OSError as error:
        raise InputError(f"Cannot read {name!r}: {str(error.strerror or error).lower()}.") from error
    if not sheet.table.num_rows:
        raise sheet.error("There are no rows of data.")
    return replace(sheet, may_hide_header=dialect.header is None and not sheet.has_header)


def _file_sheet(name: str, dialect: Dialect, source: str, of_features: bool) -> Sheet:
    stored = bytes_of(name)
    data = unpacked(stored, source)
    if data[:4] == b"PAR1" and holds(data, b"\0"):
        return _parquet_sheet(pa.BufferReader(data[:]), source)
    if data[:4] == b"PK\x03\x04":
        return workbook_sheet(data[:], dialect, source)
    for start, advice in _OTHER_FORMATS.items():
        if data[: len(start)] == start:
            raise InputError(f"{source}: this is {advice}.")
    data = as_utf8(data, dialect.encoding, source)
    if _starts_as_json(data):
        return json_sheet(data[:], dialect, source, of_features)
    if (
        of_features
        and dialect.delimiter is None
        and not re.search(rb"::|[\t;,|]|(?m:^)\d+ +\S+.*\n\d+ ", data)
    ):
        dialect = replace(dialect, delimiter="\t")  # a list of names, which their spaces do not split
    plan = plan_of(
        data, dialect, source, name if data is stored and name != "-" and os.path.isfile(name) else None
    )
    del stored, data
    sheet = delimited_sheet(plan, dialect, source)
    pa.default_memory_pool().release_unused()  # the parser's buffers
    return sheet


def parquet_parts(path: FilePath) -> Any:
    """As an Arrow dataset. Left alone, Arrow forces every part into the first one's columns and types."""
    from pyarrow.dataset import dataset

    opened = partial(dataset, os.path.abspath(os.path.expanduser(path)), partitioning="hive")
    parts = opened()
    schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
    return opened(schema=pa.unify_schemas(schemas, promote_options="permissive"))


def _parquet_sheet(content: Any, source: str) -> Sheet:
    import pyarrow.parquet as pq

    try:
        if isinstance(content, str):
            if not any(part.is_file() for part in Path(content).rglob("[!._]*")):
                raise InputError(f"{source}: this folder holds no Parquet files.")
            table = parquet_parts(content).to_table()
        else:
            table = pq.ParquetFile(content).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source}: cannot read it as Parquet: {' '.join(str(error).split())}") from error
    # pandas stores its index last, under a made-up name if it has none.
    names = ["" if name == "__index_level_0__" else name for name in table.column_names]
    table = table.rename_columns(names).select(sorted(range(len(names)), key=lambda at: names[at] != ""))
    return Sheet(table_of(table), source, lambda row: f"row {row + 1}")
