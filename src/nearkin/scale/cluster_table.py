"""Ratings in Parquet files that only the workers read. The client learns ids, sizes and totals."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, warn
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data.entries import Duplicates, assemble
from nearkin.data.ratings import Ratings
from nearkin.metrics.metric import Metric
from nearkin.metrics.rows import Rows, Table
from nearkin.reading.names import role_of
from nearkin.reading.sources import Layout
from nearkin.scale.partitions import Partitions
from nearkin.scale.runners import Runner

_READ_BYTES = 128  # for each row, at the peak of reading


class ClusterTable(Table):
    """Partitions as they lie on a cluster: a source of blocks of rows, and the table of their totals."""

    def __init__(self, source: Partitions, runner: Runner, budget: int) -> None:
        self.rows_are_items, self.runner, self.duplicates = source.is_transposed, runner, source.duplicates
        pieces = _pieces(source, budget // _READ_BYTES)
        ids = columns = Ids.counting(0)
        self.sizes, n_blank = np.zeros(0, np.int64), 0
        for rows, sizes, theirs, blank in runner.results(runner.run(partial(_census, one)) for one in pieces):
            known, counted = ids, self.sizes
            ids, columns, n_blank = ids.union(rows), columns.union(theirs), n_blank + blank
            if ids is not known:
                self.sizes = np.zeros(len(ids), np.int64)
                self.sizes[ids.positions(known)] = counted
            self.sizes[ids.positions(rows)] += sizes
        if not self.sizes.any():
            raise InputError(f"{source.path}: There are no ratings.")
        if n_blank:
            warn(f"{source.path}: left out {n_blank:,} row{'s' * (n_blank > 1)} with no rating.")
        self.ids, self.shape = ids, (len(ids), len(columns))
        self.all_ids = runner.hold((ids, columns))
        self.entries = [runner.run(partial(_coded, piece), self.all_ids) for piece in pieces]
        self.slab_rows: list[Array] = []
        self.repeats: list[Any] = []

    def rows_at(self, positions: Array) -> Any:
        """A handle to some rows, as `Ratings`."""
        parts = [
            self.runner.run(partial(_entries_in, positions), piece, urgent=True) for piece in self.entries
        ]
        task = partial(_assembled, positions, self.rows_are_items, self.duplicates or "latest")
        return self.runner.run(task, self.all_ids, *parts, urgent=True)

    def block_at(self, positions: Array) -> Any:
        """`rows_at`, for blocks that between them hold each row once."""
        rows = self.rows_at(positions)
        self.repeats.append(self.runner.run(_count_repeats, rows, urgent=True))
        return rows

    def report_repeats(self) -> None:
        if self.duplicates is None and (count := sum(self.runner.results(self.repeats))):
            warn(
                f"Found {count:,} repeated rating{'s' * (count > 1)}. "
                "The latest of each counts; set duplicates to latest, sum, mean or error."
            )

    @cached_property
    def _slabs(self) -> list[tuple[int, Any]]:
        return [(int(rows[0]), self.rows_at(rows)) for rows in self.slab_rows]

    def folded(self, step: Callable[..., None], total: Array) -> Array:
        """The total goes from worker to worker, so the sums have the order that they have in one piece."""
        so_far, step = self.runner.hold(total), self.runner.hold(step)
        for first, slab in self._slabs:
            so_far = self.runner.run(partial(_stepped, first), step, so_far, slab)
        return np.asarray(next(self.runner.results([so_far])))

    def totals_for(self, metric: Metric, slab_rows: list[Array]) -> Table:
        """Work out the totals that `metric` reads, over these runs of rows, to send to the workers."""
        self.slab_rows = slab_rows
        if metric.prepare is not None:  # preparing one made-up entry makes it ask for them
            entry = Matrix(np.arange(2), np.zeros(1), np.ones(1), self.shape[1])
            with np.errstate(all="ignore"):
                for are_queries in (False, True):
                    metric.prepare(
                        Rows(entry, self, are_queries, positions=np.zeros(1, np.int32)), metric.params
                    )
        vars(self).pop("_slabs", None)
        totals = _Totals.__new__(_Totals)
        kept = {"shape", "rows_are_items", *(name for name in vars(self) if hasattr(Table, name))}
        vars(totals).update({name: vars(self)[name] for name in kept})
        return totals


class _Totals(Table):
    def folded(self, step: Callable[..., None], total: Array) -> Array:
        raise InputError("On Partitions, a metric's prepare must read the same totals whatever rows it gets.")


def _pieces(source: Partitions, most_rows: int) -> list[Callable[[], Any]]:
    """Functions that each read a few row groups, in the order in which `read` would meet them."""
    import pyarrow as pa

    from nearkin.reading.formats.opening import parquet_parts
    from nearkin.reading.meaning import long_columns

    try:
        files = parquet_parts(source.path)
        groups = [group for file in files.get_fragments() for group in file.split_by_row_group()]
        sizes = [group.row_groups[0].num_rows for group in groups]
        sheet = _sheet(files.head(1000, batch_readahead=0, fragment_readahead=0), str(source.path))
    except (pa.ArrowException, OSError) as error:
        cause = (
            "there is no such file" if isinstance(error, FileNotFoundError) else " ".join(str(error).split())
        )
        raise InputError(f"{source.path}: cannot read it as Parquet: {cause}.") from error
    if not sum(sizes):
        raise InputError(f"{source.path}: There are no ratings.")
    # The columns are chosen once, so that no piece reads them in a way of its own.
    found = {role: sheet.names[at] for role, at in long_columns(sheet, Layout(**source.columns)).items()}
    times = [name for name in sheet.names if role_of(name)[0] == "time"]  # a date and a clock may be two
    names = list(dict.fromkeys([*found.values(), *times * ("time" in found)]))
    chosen: dict[str, Any] = {"rating": False, "time": False, **found}
    layout = Layout(**chosen)
    if source.time is None and "time" in found:  # times that nobody asked for may be unreadable
        layout = replace(layout, time=None)
    runs: dict[tuple[str, int], list[Any]] = {}
    for group, size, end in zip(groups, sizes, np.cumsum(sizes), strict=True):
        if size:
            runs.setdefault((group.path, end // most_rows), []).append(group)
    return [partial(_read, run, files.schema, names, layout, source.is_transposed) for run in runs.values()]


def _sheet(table: Any, name: str, first_group: int = 0) -> Any:
    from nearkin.reading.arrow import table_of
    from nearkin.reading.sheet import Sheet

    start = f" from row group {first_group}" if first_group else ""
    return Sheet(table_of(table), name, lambda row: f"row {row + 1}{start}")


def _read(
    groups: list[Any], schema: Any, names: list[str], layout: Layout, is_transposed: bool
) -> tuple[Any, int]:
    """The entries, with the rows to compare in the place of the users, and how many rows held none."""
    import pyarrow as pa

    from nearkin.reading.frames import long_entries

    table = pa.concat_tables(group.to_table(schema, names, use_threads=False) for group in groups)
    entries = long_entries(_sheet(table, groups[0].path, groups[0].row_groups[0].id), layout)
    blank = len(table) - len(entries.users[1])
    del table
    pa.default_memory_pool().release_unused()
    return entries._replace(users=entries.items, items=entries.users) if is_transposed else entries, blank


def _census(piece: Callable[[], Any]) -> tuple[Ids, Array, Ids, int]:
    entries, blank = piece()
    ids, rows = entries.users
    return ids, np.bincount(rows, minlength=len(ids)), entries.items[0], blank


def _coded(piece: Callable[[], Any], all_ids: tuple[Ids, Ids]) -> list[Any]:
    """Rows, columns, values and times, by the positions of the whole table."""
    entries = piece()[0]
    codes = [
        known.positions(ids).astype(np.int32)[own]
        for known, (ids, own) in zip(all_ids, entries[:2], strict=True)
    ]
    return [*codes, entries.values, entries.times]


def _entries_in(positions: Array, entries: list[Any]) -> list[Any]:
    chosen = np.isin(entries[0], positions, kind="table")
    return [None if array is None else array[chosen] for array in entries]


def _assembled(
    positions: Array, is_transposed: bool, duplicates: Duplicates, all_ids: tuple[Ids, Ids], *parts: list[Any]
) -> Ratings:
    def column(at: int) -> Any:
        if all(part[at] is None for part in parts):
            return None
        return np.concatenate([np.full(len(one[0]), np.nan) if one[at] is None else one[at] for one in parts])

    places = np.zeros(len(all_ids[0]), np.int32)
    places[positions] = np.arange(len(positions))
    rows, columns = (all_ids[0].subset(positions), places[column(0)]), (all_ids[1], column(1))
    if is_transposed and duplicates == "error":  # so that the message calls a user a user
        assemble(columns, rows, duplicates=duplicates)
    made = assemble(rows, columns, column(2), column(3), duplicates)
    return Ratings.from_parts(made._replace(times=None), is_transposed)


def _count_repeats(rows: Ratings) -> int:
    return rows.n_repeats


def _stepped(first: int, step: Callable[..., None], total: Array, slab: Ratings) -> Array:
    total = total.copy()  # a task may be run again
    step(total, slab.matrix, first)
    return total
