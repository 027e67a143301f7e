"""`read` and `read_features`: ratings and tables of items or users from files."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from nearkin.data.entries import Duplicates
from nearkin.data.feedback import Kind
from nearkin.data.ratings import Ratings
from nearkin.features.table import Features
from nearkin.reading.files import Paths, file_columns, file_features
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.names import Column
from nearkin.reading.options import Layout, LayoutName


def read(
    path: Paths,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    time: Column | None = None,
    basket: Column | None = None,
    event: Column | None = None,
    duplicates: Duplicates | None = None,
    weights: Mapping[str, float] | None = None,
    feedback: Kind | None = None,
    missing: float | None = None,
    layout: LayoutName | None = None,
    wide: bool | None = None,
    ignore: Iterable[Column] | Column = (),
    skip_bad_rows: bool = False,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Ratings:
    """Read ratings, order lines or clicks from delimited text, JSON, JSON Lines, Parquet or xlsx.

    The format and the columns are worked out from the content. Where they cannot be, the error names the
    option that settles it.

    Parameters
    ----------
    path : str, path or list
        A file, which may be gzipped or zipped, a folder, or a list of them. "-" is standard input.
    user, item, rating, time, basket, event : str or int, optional
        The column of each role, by name or position from 0. False means "there is none".
    duplicates : {"latest", "sum", "mean", "error"}, optional
        What a repeated pair means. By default the latest for stars, and the sum for counts.
    weights : dict, optional
        What each kind of event is worth, such as ``{"view": 1, "purchase": 5}``.
    feedback : {"stars", "counts", "clicks"}, optional
        What the values are. By default their column's name tells, or else the values themselves.
    missing : float, optional
        A value that stands for "not rated".
    layout : {"long", "wide", "baskets", "lists"}, optional
        What a row holds: one rating, a user's ratings under a header of items, the items of a basket, or a
        user and then their items. The last two are never guessed.
    wide : bool, optional
        Short for the layout "wide" or "long".
    ignore : list, optional
        Columns to leave out.
    skip_bad_rows : bool
        Count bad rows in a warning and go on.
    header : bool, optional
        Whether a row names the columns.
    names : list of str, optional
        A name for each column of a file that has no header.
    delimiter : str, optional
        What stands between cells.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The text encoding, such as "cp1252".
    sheet : str, optional
        The sheet of a workbook, or the file in a zip archive.

    Returns
    -------
    Ratings
        Its `origins` say which column was taken for what.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "orders.csv")
    ...     _ = path.write_text("order_id,customer,product,quantity\\n1,ann,tea,2\\n2,ann,tea,1\\n")
    ...     orders = nk.read(path)
    >>> dict(orders["ann"]), orders.origins["basket"]
    ({'tea': 3.0}, 'column order_id')
    """
    roles = {"user": user, "item": item, "rating": rating, "time": time, "basket": basket, "event": event}
    how = Layout.of(roles, layout, wide, missing, ignore, skip_bad_rows)
    columns = file_columns(path, how, Dialect(header, names, delimiter, decimal, encoding, sheet))
    return Ratings.from_columns(columns, duplicates, weights, feedback)


def read_features(
    path: Paths,
    *,
    id: Column | None = None,
    title: Column | None = None,
    skip_bad_rows: bool = False,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Features:
    """Read a table of items or users from any file that `read` takes. Order lines give their items' titles.

    Parameters
    ----------
    path : str, path or list
        A file, a folder, or a list of them.
    id : str or int, optional
        The column of ids, by name or position from 0. By default the one named like an id, or else the first.
    title : str or int, optional
        The column of titles, where its name does not tell. False means "there is none".
    skip_bad_rows : bool
        Count bad rows in a warning and go on.
    header, names, delimiter, decimal, encoding, sheet : optional
        How the file is written, as for `read`.

    Returns
    -------
    Features
    """
    dialect = Dialect(header, names, delimiter, decimal, encoding, sheet)
    return Features.from_parts(*file_features(path, id, title, skip_bad_rows, dialect))
