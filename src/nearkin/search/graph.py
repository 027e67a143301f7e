"""`Graph`: the best matches of every row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, arrow_array, arrow_texts, frozen, ranges
from nearkin.core.ids import Id, Ids
from nearkin.core.matrix import Matrix
from nearkin.data import changes
from nearkin.data.ratings import Ratings
from nearkin.engine import TopK
from nearkin.metrics.metric import Metric
from nearkin.search.space import Space
from nearkin.search.updates import revised


class Match(NamedTuple):
    id: Any
    score: float
    overlap: int
    """How many columns the two rows share."""


def matches_in(best: TopK, query: int, ids: Ids) -> list[Match]:
    span = slice(best.indptr[query], best.indptr[query + 1])
    return list(
        map(Match, ids.at(best.positions[span]), best.scores[span].tolist(), best.overlaps[span].tolist())
    )


def ranks_in(sizes: Array) -> Array:
    """1, 2, 3, ... within each of some lists."""
    return ranges(np.ones(len(sizes), np.int64), sizes).astype(np.int32)


def matches_table(best: TopK, ids: Ids, neighbor_ids: Ids, queries: Array) -> Any:
    """A long Arrow table of the matches of the rows at the positions `queries`."""
    import pyarrow as pa

    columns = [
        ids.to_arrow(np.repeat(queries, best.sizes)),
        arrow_array(ranks_in(best.sizes)),
        neighbor_ids.to_arrow(best.positions),
        arrow_array(best.scores),
        arrow_array(best.overlaps),
    ]
    return pa.Table.from_arrays(columns, ["id", "rank", "neighbor", "score", "overlap"])


def records_table(records: list[Any], kind: Any, ids: Ids) -> Any:
    """One query's results, which are named tuples of `kind` with an id first, as an Arrow table."""
    import pyarrow as pa

    columns = [ids.to_arrow(ids.positions([record.id for record in records]))]
    for at, field_type in list(enumerate(kind.__annotations__.values()))[1:]:
        cells = [record[at] for record in records]
        columns.append(arrow_texts(cells) if field_type is str else arrow_array(np.array(cells, field_type)))
    return pa.Table.from_arrays(columns, list(kind._fields))


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Mapping[Any, list[Match]]):
    """A read-only mapping from each row's id to its matches, best first."""

    rows: Ratings
    against: Ratings | None
    metric: Metric
    k: int
    best: TopK

    def __post_init__(self) -> None:
        object.__setattr__(self, "best", TopK(*map(frozen, self.best)))

    @property
    def ids(self) -> Ids:
        return self.rows.user_ids

    @property
    def neighbor_ids(self) -> Ids:
        return self.ids if self.against is None else self.against.user_ids

    def __getitem__(self, id: Id) -> list[Match]:
        return matches_in(self.best, self.ids.position(id, self.rows.row_kind), self.neighbor_ids)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, id: object) -> bool:
        return id in self.ids

    def __repr__(self) -> str:
        return f"<Graph: {len(self.best.scores):,} matches of {len(self):,} rows, by {self.metric!r}>"

    def updated(self, add: Any = None, remove: Any = None, *, threads: int | None = None) -> "Graph":
        """A new graph, equal to a new search without the pairs of `remove` and with the entries of `add`.

        Both name the user first and then the item, also in a graph of `ratings.T`.
        """
        if not self.rows.is_transposed:
            return self.moved_to(changes.updated(self.rows, add, remove), self.metric, threads)
        return self.moved_to(changes.updated(self.rows.T, add, remove).T, self.metric, threads)

    def moved_to(self, rows: Ratings, metric: Metric, threads: int | None = None) -> "Graph":
        """The graph of other rows. Only what their differences from these rows can reach is searched."""
        if self.against is not None:
            best = Space.of(self.against, metric).of_others(rows, metric, self.k, threads)
        elif metric != self.metric:
            best = Space.of(rows, metric).among(metric, self.k, threads)
        else:
            best = revised(self.best, self.rows, rows, metric, self.k, threads)
        return Graph(rows, self.against, metric, self.k, best)

    def to_scipy(self) -> Any:
        """A new CSR array of scores: rows in the order of `ids`, columns in that of `neighbor_ids`."""
        best = self.best
        scores = Matrix(best.indptr, best.positions, best.scores, len(self.neighbor_ids)).to_scipy().copy()
        scores.sort_indices()
        return scores

    def to_arrow(self) -> Any:
        """A long table: id, rank (from 1), neighbor, score, overlap."""
        return matches_table(self.best, self.ids, self.neighbor_ids, np.arange(len(self), dtype=np.int32))
