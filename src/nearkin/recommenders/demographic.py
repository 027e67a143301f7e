"""`DemographicKNN`: what users with a similar profile liked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.core import ragged
from nearkin.core.errors import InputError, did_you_mean
from nearkin.core.ids import Ids
from nearkin.core.resources import Resources
from nearkin.data import changes
from nearkin.data.ratings import Ratings
from nearkin.engine import Index, PreparedRows, TopK, top_k_for
from nearkin.ranking.queries.batch import QueryBatch
from nearkin.recommenders.content import described, needed_table
from nearkin.recommenders.model import Data
from nearkin.recommenders.neighborhood import UserNeighborhood
from nearkin.search.space import ALL, Space

if TYPE_CHECKING:
    from nearkin.features.table import Features


@dataclass(eq=False, kw_only=True)
class DemographicKNN(UserNeighborhood):
    """Recommend what users with a similar profile liked, also to a user who has rated nothing.

    It reads the `user_info` that is given to `fit`. For a new user, pass `profile` to `recommend`.

    Parameters
    ----------
    columns : list or dict, optional
        The columns that describe a user, or {column: weight}. By default all count alike, but for ids,
        names and the like.
    metric : str, Metric or function, default "cosine"
        How profiles are compared.
    k : int or None, default 100
        How many similar users vote. None takes all.
    min_overlap, shrink, min_score : optional
        As in `neighbors`.
    threads : int, optional
        By default, every core.

    Examples
    --------
    >>> people = {"Toby": {"age": 12}, "Lisa Rose": {"age": 40}, "Gene Seymour": {"age": 60}}
    >>> model = nk.DemographicKNN().fit(nk.datasets.critics(), user_info=people)
    >>> model.recommend(profile={"age": 13})[0].id
    'Snakes on a Plane'
    """

    name = "demographic-knn"
    similarity_settings = ()
    reads_profiles = True

    columns: Sequence[str] | Mapping[str, float] | None = None

    def completed(self, data: Data) -> Data:
        ids = needed_table(self, data.user_info, "user").ids
        return data._replace(ratings=changes.widened(data.ratings, user_ids=ids))

    def train(self, resources: Resources) -> None:
        from nearkin.data.vectorize import vectorize

        self._profiles, self._voters = self._indexed(
            vectorize(needed_table(self, self.user_info, "user"), self.columns, titles=False), 0
        )

    def _neighbors(self, queries: QueryBatch, resources: Resources) -> TopK:
        known = np.flatnonzero(queries.users >= 0)
        profiles, voters, selves = (
            self._profiles.take(queries.users[known]),
            self._voters,
            queries.users[known],
        )
        if queries.profile is not None:
            everyone, voters = self._indexed(self._vectors_with(queries.profile), 1)
            profiles, known, selves = (
                everyone.take(np.array([self.ratings.n_users])),
                np.array([0]),
                queries.users,
            )
        metric = self._limited(self._named_metric)
        best = top_k_for(profiles, voters, metric, self.k or ALL, selves=selves, resources=resources)
        return ragged.placed(best, known, queries.n_users)

    def _indexed(self, vectors: Ratings, n_new: int) -> tuple[PreparedRows, Index]:
        """Prepare every user's vector as a query, and index those of the users who have rated something.

        With `n_new`, the vectors go by position and end with so many new users.
        """
        ids = Ids.counting(self.ratings.n_users + n_new) if n_new else self.ratings.user_ids
        space = Space.of(described(vectors, ids, self._named_metric, are_items=False), self._named_metric)
        # A user who has rated nothing has no votes, and must not take the place of one who has.
        has_rated, matrix = np.append(self.ratings.matrix.sizes, [0] * n_new) > 0, space.candidates.matrix
        return space.queries, Index.of(
            space.candidates._replace(matrix=matrix.keep(matrix.per_entry(has_rated)))
        )

    def _vectors_with(self, profile: Mapping[str, object]) -> Ratings:
        """Vectorize the table with one more row, since what a value means depends on its column's others."""
        import pyarrow as pa

        from nearkin.data.vectorize import plan, vectorize
        from nearkin.features.table import Features

        info = needed_table(self, self.user_info, "user")
        used = plan(info, self.columns, titles=False)
        for name in profile.keys() - set(info.table.column_names):
            hint = did_you_mean(str(name), info.table.column_names) or f" It has {info.table.column_names}."
            raise InputError(f"The user table has no column {name!r}.{hint}")
        if used.keys().isdisjoint(profile):
            raise InputError(f"The profile has none of the columns that the model compares: {list(used)}.")
        table = pa.table({name: _followed_by(info, name, profile.get(name)) for name in used})
        positions = np.append(self.ratings.user_ids.positions(info.ids), self.ratings.n_users)
        weights, kinds = ({name: entry[at] for name, entry in used.items()} for at in (1, 0))
        return vectorize(Features.from_parts(Ids(positions), table), weights, kinds)  # type: ignore[arg-type]


def _followed_by(info: "Features", name: str, value: Any) -> Any:
    """A column with one more cell, which may be text or a fraction where the column holds whole numbers."""
    import pyarrow as pa

    column = info.table[name]
    if isinstance(value, list | tuple | set) and not column.type.num_fields:
        value = "|".join(map(str, value))
    elif value is not None and column.type.num_fields:
        value = [value] if isinstance(value, str) else list(value)
    for kind in (column.type, *[pa.float64()] * pa.types.is_integer(column.type)):
        try:
            return pa.chunked_array([*column.cast(kind).chunks, pa.array([value]).cast(kind)], kind)
        except pa.ArrowException:
            continue
    raise InputError(f"The profile has {value!r:.60} for {name!r}, a column that holds {column.type}.")
