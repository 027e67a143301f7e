"""A Parquet file, or a folder of parts, as the table that was saved."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import arrow_array
from nearkin.core.errors import InputError
from nearkin.reading.arrow import plain_type, table_of
from nearkin.reading.formats.content import File, files_under, printable_name
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.table import Axes, SourceTable

_is_integer = re.compile(r"0|-?[1-9][0-9]{0,17}|__HIVE_DEFAULT_PARTITION__").fullmatch


def is_parquet(file: File) -> bool:
    """Whether a file starts as Parquet does."""
    return file.data[:4] == b"PAR1" and file.holds(b"\0")


def parquet_table(file: File, dialect: Dialect) -> SourceTable:
    """Read one file."""
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(file.data[:])).read()
        return _as_saved([table], [table.schema], file.name, dialect)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(file.name, error) from error


def parquet_folder(path: str, dialect: Dialect) -> SourceTable:
    """Read a folder of parts."""
    try:
        dataset = parquet_parts(path)
        parts = list(dataset.get_fragments())
        tables = [part.to_table(dataset.schema) for part in parts]
        return _as_saved(tables, [part.physical_schema for part in parts], printable_name(path), dialect)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(printable_name(path), error) from error


def parquet_parts(path: str | os.PathLike[str]) -> Any:
    """Open a file or folder as an Arrow dataset, with its parts in order and types that fit them all.

    Left alone, Arrow forces every part into the first one's types, and takes `user=007` for the number 7.
    """
    from pyarrow.dataset import dataset, partitioning

    root = os.path.abspath(os.path.expanduser(path))
    files = files_under(root) if os.path.isdir(root) else [root]
    schemas = [part.physical_schema for part in dataset(files, format="parquet").get_fragments()]
    plain = [pa.schema(field.with_type(plain_type(field.type)) for field in one) for one in schemas]
    stored = pa.unify_schemas(plain or [pa.schema([])], promote_options="permissive")
    keys = pa.schema(
        stored.field(name) if name in stored.names else pa.field(name, kind)
        for name, kind in _partition_types([os.path.relpath(file, root) for file in files]).items()
    )
    schema = pa.unify_schemas([stored, keys])
    return dataset(files, schema, "parquet", None, partitioning(keys, flavor="hive"), root)


def _partition_types(paths: Sequence[str]) -> dict[str, pa.DataType]:
    """The type of each column that folders such as `user=7` stand for."""
    values: dict[str, set[str]] = {}
    for folder in {folder for path in paths for folder in PurePath(path).parts[:-1] if "=" in folder}:
        name, _, value = folder.partition("=")
        values.setdefault(unquote(name), set()).add(value)
    return {
        name: pa.int64() if all(map(_is_integer, values[name])) else pa.string() for name in sorted(values)
    }


def _as_saved(tables: list[pa.Table], schemas: list[pa.Schema], name: str, dialect: Dialect) -> SourceTable:
    """Join the parts, with the index and the column labels of the pandas frame that they came from."""
    notes = [schema.pandas_metadata or {} for schema in schemas]
    indexed = [
        _with_index(table, note.get("index_columns", [])) for table, note in zip(tables, notes, strict=True)
    ]
    table = table_of(pa.concat_tables([table for table, _ in indexed], promote_options="default"))
    axes = None
    if labels := notes[0].get("column_indexes"):
        axes = Axes(indexed[0][1], labels[-1]["name"], labels[-1]["pandas_type"] in ("unicode", "object"))
    return SourceTable(table, name, lambda row: f"row {row + 1}", decimal=dialect.decimal, axes=axes)


def _with_index(table: pa.Table, levels: list[Any]) -> tuple[pa.Table, bool]:
    """Put a pandas index first, and say if there is one. It is stored last, or only described."""
    names, first = table.column_names, {}
    for level in levels:
        if isinstance(level, str) and level in names:
            first[level] = "" if level.startswith("__index_level_") else level, table[level]
        elif isinstance(level, dict) and level["name"] not in (None, *names):
            ids = range(level["start"], level["stop"], level["step"])
            if len(ids) == len(table):  # or else the file was cut by a program that kept the notes
                first[""] = str(level["name"]), arrow_array(np.arange(ids.start, ids.stop, ids.step))
    rest = [(name, column) for name, column in zip(names, table.columns, strict=True) if name not in first]
    named = [*first.values(), *rest]
    return pa.Table.from_arrays([column for _, column in named], [name for name, _ in named]), bool(first)


def _unreadable(name: str, error: Exception) -> InputError:
    return InputError(f"{name}: cannot read it as Parquet: {' '.join(str(error).split())}")
