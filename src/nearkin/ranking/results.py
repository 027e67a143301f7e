"""Finished lists as the caller gets them: `Recommendation`s, or an Arrow table."""

from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.ids import Ids, encode
from nearkin.data.results import Results
from nearkin.engine import TopK
from nearkin.search.graph import ranks_in

if TYPE_CHECKING:
    import pyarrow as pa

    from nearkin.features.table import Features

FILL = "popular"
"""The source of an item that tops up a short list."""


class Recommendation(NamedTuple):
    """One entry of a list.

    Attributes
    ----------
    id : int or str
        The item; in an audience, the user.
    score : float
        Higher is better. It is 0 for an item of which the model knows nothing.
    source : str
        The recommender's name; "popular" for an item that tops up a short list; or, from `rank`, "unknown"
        for an item that the model has never met.
    """

    id: Any
    score: float
    source: str


def recommendations_in(best: TopK, ids: Ids, name: str, titles: "Features | None") -> Results[Recommendation]:
    """Turn one user's list into `Recommendation`s of the model called `name`."""
    has_evidence = best.overlaps.tolist()
    sources = [name if one else FILL for one in has_evidence] if 0 in has_evidence else repeat(name)
    rows = zip(ids.values[best.positions].tolist(), best.scores.tolist(), sources, strict=False)
    return Results(
        map(tuple.__new__, repeat(Recommendation), rows), Recommendation, titles
    )  # the quickest way


def lists_table(best: TopK, user_ids: Ids, users: Array, item_ids: Ids, name: str) -> "pa.Table":
    """Turn the lists of the users at some positions into a table of user, rank, item, score and source."""
    import pyarrow as pa

    sources, codes = encode([name, FILL])
    columns = [
        user_ids.to_arrow(np.repeat(users, best.sizes)),
        arrow_array(ranks_in(best.sizes)),
        item_ids.to_arrow(best.positions),
        arrow_array(best.scores),
        sources.to_arrow(np.where(best.overlaps > 0, codes[0], codes[1])),
    ]
    return pa.Table.from_arrays(columns, ["user", "rank", "item", "score", "source"])
