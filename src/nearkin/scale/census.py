"""A first pass of the workers over partitions: their ids, the sizes of their rows, and how events merge."""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, warn
from nearkin.core.ids import Ids
from nearkin.data import merging
from nearkin.data.events import EventLog
from nearkin.scale.partitions import Partitions, Piece, pieces_of
from nearkin.scale.runners import Runner

_READ_BYTES = 128  # for each row, at the peak of reading
_MOST_VALUES = 2048  # a piece with more distinct values reports so many quantiles
_SAMPLE = 2**20


class Census(NamedTuple):
    """What the client knows of partitions."""

    pieces: list[Piece]
    user_ids: Ids
    item_ids: Ids
    rows_are_items: bool
    sizes: Array
    """How many events each row has."""
    sample: EventLog
    """Made-up events, with the roles of the real ones and their values in the same proportions."""
    rules: merging.Rules
    is_kind_stated: bool

    @property
    def row_ids(self) -> Ids:
        return self.item_ids if self.rows_are_items else self.user_ids


class _Counts(NamedTuple):
    """What a worker reports of one piece."""

    ids: tuple[Ids, Ids, Ids]
    """Of its users, its items and its kinds of event."""
    sizes: Array
    histogram: tuple[Array, Array]
    n_unrated: int


def census_of(source: Partitions, runner: Runner, task_bytes: int) -> Census | None:
    """Count the partitions. None if only all rows together can tell what their values mean."""
    from nearkin.reading.layouts.long_table import feedback_of_column

    pieces, roles = pieces_of(source, task_bytes // _READ_BYTES)
    side, ids = int(source.is_transposed), [Ids.counting(0)] * 3
    sizes, histograms, n_unrated = np.zeros(0, np.int64), [], 0
    for counts in runner.results(runner.run(partial(_count, piece, side)) for piece in pieces):
        before, ids = ids[side], [known.union(more) for known, more in zip(ids, counts.ids, strict=True)]
        if ids[side] is not before:
            sizes = np.append(sizes, 0)[before.positions(ids[side])]
        sizes[ids[side].positions(counts.ids[side])] += counts.sizes
        histograms.append(counts.histogram)
        n_unrated += counts.n_unrated
    if not sizes.any():
        raise InputError(f"{source.path}: There are no ratings.")

    values, counts = map(np.concatenate, zip(*histograms, strict=True))
    values = np.repeat(values, np.ceil(counts * min(1, _SAMPLE / counts.sum())).astype(int))
    zeros = np.zeros(len(values), np.int32)
    sample = EventLog(
        zeros,
        zeros,
        values if "rating" in roles else None,
        baskets=zeros if "basket" in roles else None,
        kinds=zeros if "event" in roles else None,
        kind_ids=ids[2] if "event" in roles else None,
    )
    named = feedback_of_column(roles["rating"], values) if "rating" in roles else None
    # Whether a value of 0 or less is a return can hang on whether any pair repeats. And the zeros of a
    # table with a row for every pair can stand for blanks.
    with_repeats, without = (
        merging.rules_for(log, source.duplicates, source.weights, source.feedback, named)
        for log in (sample, sample._replace(users=np.arange(len(values), dtype=np.int32)))
    )
    if with_repeats != without or (sizes.sum() == len(ids[0]) * len(ids[1]) and not values.all()):
        return None
    if n_unrated:
        warn(f"{source.path}: left out {n_unrated:,} row{'s' * (n_unrated > 1)} with no rating.")
    is_kind_stated = bool(source.feedback or named)
    return Census(pieces, ids[0], ids[1], source.is_transposed, sizes, sample, without, is_kind_stated)


def _count(piece: Piece, side: int) -> _Counts:
    columns, n_unrated = piece()
    ids, rows = columns.items if side else columns.users
    values = np.ones(len(rows)) if columns.values is None else columns.values
    histogram = np.unique(values, return_counts=True)
    if len(histogram[0]) > _MOST_VALUES:
        quantiles = np.quantile(values, np.linspace(0, 1, _MOST_VALUES), method="nearest")
        histogram = quantiles, np.full(_MOST_VALUES, len(values) / _MOST_VALUES)
    all_ids = columns.users[0], columns.items[0], columns.kinds[0] if columns.kinds else Ids.counting(0)
    return _Counts(
        all_ids, np.bincount(rows[columns.users[1] >= 0], minlength=len(ids)), histogram, n_unrated
    )
