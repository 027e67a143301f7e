"""`ClusterTable`: partitions as they lie on a cluster. The client learns only ids, sizes and totals."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.data import merging
from nearkin.data.entries import Parts
from nearkin.data.events import EventLog, pair_keys, recoded
from nearkin.data.ratings import Ratings
from nearkin.data.totals import Table
from nearkin.metrics.metric import Metric
from nearkin.metrics.rows import Rows
from nearkin.scale.census import Census
from nearkin.scale.partitions import Piece
from nearkin.scale.runners import Handle, Runner


class ClusterTable(Table):
    """A source of blocks of rows, and the table of totals that a metric's `prepare` reads."""

    def __init__(self, census: Census, runner: Runner) -> None:
        self.census, self.runner, self.rows_are_items = census, runner, census.rows_are_items
        self.shape = len(census.row_ids), len(census.user_ids if self.rows_are_items else census.item_ids)
        self._ids = runner.hold((census.user_ids, census.item_ids))
        self._pieces = [
            runner.run(partial(_events, piece, census.rules), self._ids) for piece in census.pieces
        ]
        self._runs: list[Array] = []

    def totals_for(self, metric: Metric, runs: list[Array]) -> Table:
        """Work out the totals that `metric` reads, over these runs of rows, to send to the workers."""
        self._runs = runs
        if metric.prepare is not None:  # preparing one made-up entry makes it ask for them
            entry, first = Matrix(np.arange(2), np.zeros(1), np.ones(1), self.shape[1]), np.zeros(1, np.int32)
            with np.errstate(all="ignore"):
                for are_queries in (False, True):
                    metric.prepare(Rows(entry, self, are_queries, positions=first), metric.params)
        vars(self).pop("_rows_of_runs", None)
        totals = _Totals.__new__(_Totals)
        kept = {"shape", "rows_are_items", *(name for name in vars(self) if hasattr(Table, name))}
        vars(totals).update({name: vars(self)[name] for name in kept})
        return totals

    def blocks(self, blocks: list[Array]) -> list[Handle]:
        """The `Ratings` of blocks that between them hold each row once. Repeats are reported as by `read`."""
        logs = [self._events_at(positions) for positions in blocks]
        rows = [self._merged(positions, log) for positions, log in zip(blocks, logs, strict=True)]
        self._pieces = []  # Dask may now drop them, and reads the files again if it loses a block
        if self.census.rules.duplicates in (None, "error"):
            self._report(list(self.runner.results([self.runner.run(_repeats, log) for log in logs])))
        return rows

    def folded(self, step: Callable[..., None], total: Array) -> Array:
        """Pass `total` from worker to worker, so that the sums have the order that they have in one piece."""
        so_far, held_step = self.runner.hold(total), self.runner.hold(step)
        for run, rows in zip(self._runs, self._rows_of_runs, strict=True):
            so_far = self.runner.run(partial(_stepped, int(run[0])), held_step, so_far, rows)
        return np.asarray(next(self.runner.results([so_far])))

    @cached_property
    def _rows_of_runs(self) -> list[Handle]:
        return [self._merged(run, self._events_at(run)) for run in self._runs]

    def _events_at(self, positions: Array) -> Handle:
        select = partial(_of_rows, positions, self.rows_are_items)
        parts = [self.runner.run(select, piece, urgent=True) for piece in self._pieces]
        return self.runner.run(_joined, *parts, urgent=True)

    def _merged(self, positions: Array, log: Handle) -> Handle:
        task = partial(_merged, positions, self.rows_are_items, self.census.rules)
        return self.runner.run(task, self._ids, log, urgent=True)

    def _report(self, repeats: list[tuple[int, int]]) -> None:
        census, count = self.census, sum(count for count, _ in repeats)
        if count:
            user, item = divmod(min(key for count, key in repeats if count), 2**32)
            first = census.sample.take(np.zeros(2, int))._replace(
                users=np.full(2, user), items=np.full(2, item)
            )
            no_entries = Matrix(np.zeros(1), np.zeros(0), np.zeros(0), 0)
            parts = Parts(census.user_ids, census.item_ids, no_entries, n_repeats=count)
            merging.report_repeats(first, parts, census.rules, census.is_kind_stated)


class _Totals(Table):
    """The totals of a `ClusterTable`, without the means to work out more."""

    def folded(self, step: Callable[..., None], total: Array) -> Array:
        raise InputError("On Partitions, a metric's prepare must read the same totals whatever rows it gets.")


def _events(piece: Piece, rules: merging.Rules, ids: tuple[Ids, Ids]) -> EventLog:
    """Read a piece's events, by the positions of the whole table and with the weights of their kinds."""
    columns = piece()[0]
    users, items = (recoded(own[1], own[0], known) for own, known in zip(columns[:2], ids, strict=True))
    log = EventLog.from_columns(columns)
    values = rules.values_of(log)
    return EventLog(users, items, values, log.times).without_guests()


def _of_rows(positions: Array, rows_are_items: bool, log: EventLog) -> EventLog:
    return log.take(np.isin(log.items if rows_are_items else log.users, positions, kind="table"))


def _joined(*logs: EventLog) -> EventLog:
    """One log from those of the pieces. A piece whose times could not be read has none."""

    def column(arrays: tuple[Any, ...]) -> Any:
        if all(array is None for array in arrays):
            return None
        pairs = zip(logs, arrays, strict=True)
        return np.concatenate([np.full(log.n_events, np.nan) if one is None else one for log, one in pairs])

    return EventLog(*map(column, zip(*logs, strict=True)))


def _merged(
    positions: Array, rows_are_items: bool, rules: merging.Rules, ids: tuple[Ids, Ids], log: EventLog
) -> Ratings:
    """Merge the events of the rows at `positions`."""
    (row_ids, column_ids), log = (ids[::-1], log.swapped()) if rows_are_items else (ids, log)
    places = np.zeros(len(row_ids), np.int32)
    places[positions] = np.arange(len(positions))
    parts = merging.merged(
        log._replace(users=places[log.users]), row_ids.subset(positions), column_ids, rules
    )
    return Ratings.from_parts(parts._replace(times=None), rows_are_items)


def _repeats(log: EventLog) -> tuple[int, int]:
    """How many events repeat a pair, and the key of the first such pair."""
    keys = np.sort(pair_keys(log.users, log.items))
    repeated = keys[1:][keys[1:] == keys[:-1]]
    return len(repeated), int(repeated[0]) if len(repeated) else 0


def _stepped(first: int, step: Callable[..., None], total: Array, rows: Ratings) -> Array:
    total = total.copy()  # a task may be run again
    step(total, rows.matrix, first)
    return total
