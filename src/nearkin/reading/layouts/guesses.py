"""What a column seems to hold, judged by its cells."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from nearkin.reading.arrow import distinct_of, is_number, is_text, rows_where
from nearkin.reading.cells import is_empty, numbers_in
from nearkin.reading.names import is_usual_event
from nearkin.reading.numeric_times import EARLIEST_EPOCH
from nearkin.reading.table import SAMPLE_ROWS, SourceTable
from nearkin.reading.times import AMBIGUOUS_DATE

_MOST_KINDS = 50


def is_numeric(table: SourceTable, at: int) -> bool:
    """Whether most of a column's values are numbers."""
    if is_number(table.arrow.column(at)):
        return True
    first = numbers_in(table.sample(at), table.decimal, table.expect_comma)
    is_plainly_text = np.count_nonzero(first.bad) == SAMPLE_ROWS
    return not is_plainly_text and table.numbers(at).are_mostly_good


def holds_times(table: SourceTable, at: int) -> bool:
    """Whether most of a column's values are dates, or numbers that only a time would reach."""
    times = replace(table, arrow=pa.Table.from_arrays([table.sample(at)], [table.names[at]])).times(0)
    if not is_numeric(table, at):
        return times.are_mostly_good or times.fault == AMBIGUOUS_DATE
    seconds = times.values[~np.isnan(times.values)]
    return bool(2 * np.count_nonzero(seconds >= EARLIEST_EPOCH) > len(seconds))


def holds_usual_events(table: SourceTable, at: int) -> bool:
    """Whether most of a column's values are words such as "view" and "purchase"."""
    if not is_text(cells := table.sample(at)):
        return False
    distinct, codes = distinct_of(rows_where(cells, ~is_empty(cells)))
    if not 0 < len(distinct) <= _MOST_KINDS:
        return False
    return bool(np.array([is_usual_event(word) for word in distinct.to_pylist()])[codes].mean() > 0.5)


def holds_few_labels(table: SourceTable, at: int) -> bool:
    """Whether a column has few enough distinct values to name kinds of event."""
    cells = table.sample(at)
    return (is_text(cells) or is_number(cells)) and len(distinct_of(cells)[0]) <= _MOST_KINDS


def counts_rows(table: SourceTable, at: int, least: int = 5) -> bool:
    """Whether a column holds 0, 1, 2, ... or 1, 2, 3, ..., in too many rows for that to be chance."""
    start = [str(cell).strip() for cell in table.sample(at).slice(0, least).to_pylist()]
    if not any(start == [str(first + row) for row in range(least)] for first in (0, 1)):
        return False
    values = table.numbers(at).values
    return bool((np.diff(values[~np.isnan(values)]) == 1).all())


def has_repeats(table: SourceTable, at: int) -> bool:
    """Whether some value stands in two rows of a column."""
    codes = distinct_of(table.column(at))[1][~table.empty_cells(at)]
    return bool(len(codes) and np.bincount(codes).max() > 1)


def is_constant(table: SourceTable, at: int) -> bool:
    """Whether all of several rows have one number in a column."""
    values = table.numbers(at).values
    return len(values) > 1 and bool((values == values[0]).all())
