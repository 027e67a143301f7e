"""Results that carry titles, show as a table in a notebook, and go to pandas or Polars in one call."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_type_hints

import numpy as np

from nearkin.core.arrays import arrow_array, arrow_texts
from nearkin.core.display import MOST_ROWS, html_table
from nearkin.core.errors import MissingExtraError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    from nearkin.features.table import Features, FeaturesSource

Record = TypeVar("Record", bound=tuple[Any, ...])


class Tabular:
    """Gives a class that has `to_arrow` the same table in pandas, in Polars and in a notebook."""

    __slots__ = ()

    def to_arrow(self) -> "pa.Table":
        raise NotImplementedError

    def to_pandas(self) -> "pd.DataFrame":
        """Convert to pandas, with the columns of `to_arrow`.

        Returns
        -------
        pandas.DataFrame
        """
        _import("pandas")
        return self.to_arrow().to_pandas()

    def to_polars(self) -> "pl.DataFrame":
        """Convert to Polars, with the columns of `to_arrow`.

        Returns
        -------
        polars.DataFrame
        """
        frame: pl.DataFrame = _import("polars").from_arrow(self.to_arrow())
        return frame

    def _repr_html_(self) -> str:
        return table_as_html(type(self).__name__, self.to_arrow())


class Results(Tabular, list[Record], Generic[Record]):
    """A list of matches, recommendations or reasons, which also knows their titles.

    Parameters
    ----------
    records : iterable
        Named tuples whose first field is an id.
    record_type : type
        Their class, which names the columns even where there is no record.
    info : Features, optional
        The table that has the ids' titles.
    """

    __slots__ = ("info", "record_type")

    def __init__(
        self, records: Iterable[Record], record_type: type[Record], info: "Features | None" = None
    ) -> None:
        list.__init__(self, records)
        self.record_type, self.info = record_type, info

    @property
    def titles(self) -> list[str | None]:
        """The title of each record, or None where there is none."""
        return [None] * len(self) if self.info is None else self.info.titles([one[0] for one in self])

    def with_titles(self, info: "FeaturesSource") -> "Results[Record]":
        """Take titles from a table.

        Parameters
        ----------
        info : Features or data frame
            A row for each id, with a column of titles.

        Returns
        -------
        Results
        """
        from nearkin.features.table import Features

        return Results(self, self.record_type, info if isinstance(info, Features) else Features(info))

    def to_arrow(self) -> "pa.Table":
        """Convert to Arrow.

        Returns
        -------
        pyarrow.Table
            A column for each field, and `title` after the id where titles are known.
        """
        import pyarrow as pa

        types = get_type_hints(self.record_type)
        columns = [_column([one[at] for one in self], kind) for at, kind in enumerate(types.values())]
        return with_titles(pa.Table.from_arrays(columns, list(types)), {next(iter(types)): self.info})

    def _repr_html_(self) -> str:
        return table_as_html(f"{self.record_type.__name__} list of {len(self):,}", self.to_arrow())


def with_titles(table: "pa.Table", tables: "Mapping[str, Features | None]") -> "pa.Table":
    """Add titles after each named column of ids, as "title", or as "NAME_title" if there are several."""
    from nearkin.reading.id_columns import encode_column

    titled = {name: info for name, info in tables.items() if info is not None and info.title_column}
    for name, info in titled.items():
        ids, rows = encode_column(table[name])
        titles = info.title_array(np.append(info.ids.positions(ids), -1)[rows])
        label = "title" if len(titled) == 1 else f"{name}_title"
        table = table.add_column(table.column_names.index(name) + 1, label, titles)
    return table


def table_as_html(caption: str, table: "pa.Table", n_rows: int | None = None) -> str:
    """The first rows of an Arrow table. `n_rows` counts the whole, where `table` is only its start."""
    rows = zip(*(column.to_pylist() for column in table.slice(0, MOST_ROWS).columns), strict=True)
    return html_table(caption, table.column_names, rows, len(table) if n_rows is None else n_rows)


def _column(cells: list[Any], kind: object) -> Any:
    """Cells as Arrow. Ids are integers if all are, and otherwise their spellings."""
    if kind in (int, float):
        return arrow_array(np.array(cells, np.int64 if kind is int else np.float64))
    if any(cell is None for cell in cells):
        import pyarrow as pa

        are_integers = all(cell is None or type(cell) is int for cell in cells)
        return pa.array([cell if are_integers or cell is None else str(cell) for cell in cells])
    if cells and all(type(cell) is int and abs(cell) < 2**63 for cell in cells):
        return arrow_array(np.array(cells, np.int64))
    return arrow_texts(map(str, cells))


def _import(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingExtraError(f"This needs {name}: run pip install {name}.") from error
