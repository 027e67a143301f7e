"""Telling which layout a table has, and reading it so."""

from dataclasses import replace

from nearkin.reading.arrow import is_text
from nearkin.reading.columns import Columns
from nearkin.reading.layouts.item_lists import read_lists, refuse_item_lists
from nearkin.reading.layouts.long_table import read_long
from nearkin.reading.layouts.wide_sheet import is_wide, key_column, read_wide
from nearkin.reading.names import are_positions, role_of
from nearkin.reading.options import Layout
from nearkin.reading.table import Axes, SourceTable

_WIDEST_UNNAMED_LONG_TABLE = 4


def columns_in(table: SourceTable, layout: Layout, numbers_rows: bool = False) -> Columns:
    """Read a table in any layout.

    With `numbers_rows`, a wide sheet with no column of ids gets row numbers, as suits a frame.
    """
    if table.axes is not None:
        table, layout = _with_axes(table, table.axes, layout)
    table, layout = without_unused_columns(table, layout)
    if layout.name in ("baskets", "lists"):
        return read_lists(table, layout)
    if len(table.names) < (1 if layout.user is False else 2):
        raise table.error("Ratings need a column of users and one of items, but there are fewer columns.")
    if layout.name is None and not layout.chosen and table.n_rows and table.is_untyped:
        refuse_item_lists(table)
    if not is_wide(table, layout):
        return read_long(table, layout)
    if numbers_rows and layout.user is None and layout.item is None and key_column(table, layout) is None:
        layout = replace(layout, user=False)
    return read_wide(table, layout)


def without_unused_columns(table: SourceTable, layout: Layout) -> tuple[SourceTable, Layout]:
    """Drop the ignored and the nameless empty columns. The chosen columns stay the same ones."""
    chosen = {role: table.position(column) for role, column in layout.chosen.items()}
    ignored = set(map(table.position, layout.ignore))
    for role in (role for role, at in chosen.items() if at in ignored):
        raise table.error(f"Column {table.names[chosen[role]]!r} cannot be both the {role} and ignored.")
    kept = sorted({*table.used_columns(layout.ignore), *chosen.values()})
    moved = {role: kept.index(at) for role, at in chosen.items()}
    return table.select(kept), replace(layout, **moved)  # type: ignore[arg-type]


def _with_axes(table: SourceTable, axes: Axes, layout: Layout) -> tuple[SourceTable, Layout]:
    """Use what a pandas frame's index and column labels tell."""
    names, has_index = table.names, axes.has_index
    is_long = {"user", "item"} <= {role_of(name).name for name in names[:4]}
    is_pivot = layout.name is None and axes.label_name is not None and not is_long
    if layout.name == "wide" or is_pivot:
        if has_index and layout.user is None and layout.item is None:
            by_item = role_of(names[0]).name == "item" or role_of(axes.label_name or "").name == "user"
            layout = replace(layout, item=0) if by_item else replace(layout, user=0)
        return table, replace(layout, name="wide")
    is_unnamed = not axes.has_text_labels and are_positions(names[has_index:])
    if has_index and not names[0]:
        is_broad = len(names) - 1 > _WIDEST_UNNAMED_LONG_TABLE
        may_be_ids = is_text(table.arrow.column(0)) or not is_unnamed or is_broad
        if (may_be_ids and is_wide(table, layout)) or "" in (layout.user, layout.item):
            return table, layout
        table, has_index = table.select(range(1, len(names))), False  # row labels that a filter left
    return replace(table, has_header=has_index or not is_unnamed), layout
