"""An xlsx workbook as a table of text. Calamine parses; this chooses the sheet."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.core.arrays import arrow_array, arrow_texts
from nearkin.core.errors import InputError, Option
from nearkin.reading.arrow import ArrowColumn, spelling
from nearkin.reading.formats.content import ZIP_ERRORS, File, check_unpacked, most_unpacked
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.grid import check_cells, grid_table
from nearkin.reading.formats.header import HEAD_ROWS, names_columns
from nearkin.reading.names import listed
from nearkin.reading.table import SourceTable

_EXACT = 2**53  # past this, a cell's number has lost digits


def is_workbook(file: File) -> bool:
    """Whether a file is a zip archive, which is what a workbook is."""
    return file.data[:4] == b"PK\x03\x04"


def workbook_table(file: File, dialect: Dialect) -> SourceTable:
    """Read the table on one sheet of a workbook."""
    from python_calamine import CalamineError, CalamineWorkbook

    data, source = file.data[:], file.name
    try:
        _check_size(file)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        has_merges = b"opendocument" not in data[:100]  # calamine reads ODS too, but not its merged cells
        sheet = _chosen_sheet(book, has_merges, dialect, source)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (CalamineError, *ZIP_ERRORS) as error:
        if isinstance(error, InputError):
            raise
        raise file.error(f"this is not a readable xlsx workbook ({error}).") from error
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:  # one user beside all of their rows
            row[left : left + 1] = rows[top][left : left + 1]
    name = sheet.name
    return grid_table(rows, _texts, dialect, source, lambda row: f"sheet {name!r}, row {row + 1}")


def _chosen_sheet(book: Any, has_merges: bool, dialect: Dialect, source: str) -> Any:
    """Take the sheet that was asked for, or else the one visible sheet that holds a table."""
    from python_calamine import SheetVisibleEnum

    if dialect.sheet is not None and dialect.sheet not in book.sheet_names:
        raise InputError(f"{source}: no sheet is {dialect.sheet!r}. It has {listed(book.sheet_names)}.")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=has_merges)
        for name in (visible if dialect.sheet is None else [dialect.sheet])
    }
    heads = {
        name: [list(map(spelling, row)) for row in sheet.to_python(nrows=HEAD_ROWS)]
        for name, sheet in sheets.items()
    }
    tables = [name for name, rows in heads.items() if sum(sum(map(bool, row)) > 1 for row in rows) > 1]
    named = [name for name in tables if any(names_columns(row, dialect) for row in heads[name])]
    fitting = named or tables or list(sheets)[:1]
    if len(fitting) != 1:
        raise InputError(
            f"{source}: the table may be on any of the sheets {listed(fitting or book.sheet_names)}. ",
            *("Choose with ", Option("sheet"), "."),
        )
    return sheets[fitting[0]]


def _texts(cells: Sequence[Any]) -> ArrowColumn:
    """A column of a worksheet as text. Below its head it mostly has one type, and converts as a whole."""
    body = cells[HEAD_ROWS:]
    kinds = set(map(type, body))
    if kinds == {float} and np.abs(numbers := np.array(body)).max() < _EXACT:
        whole = not (numbers % 1).any()
        if whole or np.abs(numbers).max() < 1e9:  # Arrow writes larger floats with an exponent
            texts = arrow_array(numbers.astype(np.int64) if whole else numbers).cast(pa.large_string())
            return pa.concat_arrays([_texts(cells[:HEAD_ROWS]), texts])
    if kinds == {str}:
        return pa.concat_arrays([_texts(cells[:HEAD_ROWS]), arrow_texts(body)])
    return arrow_texts(map(_text, cells))


def _text(cell: Any) -> str:
    """Write a cell as a spreadsheet would to CSV, with an error as #DIV/0! and the like."""
    if isinstance(cell, float) and abs(cell) >= _EXACT:
        return f"{cell:.14E}"
    return spelling(getattr(cell, "value", cell))


def _check_size(file: File) -> None:
    """Refuse a sheet with a far-off cell: it is read as a full grid, which would take all memory."""
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        check_unpacked(
            sum(part.file_size for part in archive.infolist()), most_unpacked(len(file.data)), file
        )
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                xml = archive.read(name)
                cell = rb"""[<:]c\s[^<>]*?\br=["']%b["'][^<>]*(?<!/)>"""
                letters = set(re.findall(cell % rb"([A-Z]{1,9})\d+", xml))
                height = max(map(int, set(re.findall(cell % rb"[A-Z]+(\d{1,12})", xml))), default=0)
                widths = (sum((code - 64) * 26**at for at, code in enumerate(word[::-1])) for word in letters)
                check_cells(height * max(widths, default=0), file.name)
