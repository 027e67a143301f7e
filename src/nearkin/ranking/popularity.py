"""The most liked items that a user has not seen."""

from typing import NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of, ranges
from nearkin.engine import TopK


class Ranking(NamedTuple):
    order: Array
    """Items, best first."""
    scores: Array
    """By item."""


def ranking_of(scores: Array) -> Ranking:
    return Ranking(np.argsort(scores, kind="stable")[::-1].astype(np.int32), scores)


def top_unseen(ranking: Ranking, n: int, skip: ragged.Positions, allowed: Array | None) -> TopK:
    """For each list of `skip`, the first `n` allowed items of the ranking that it does not hold."""
    order = ranking.order if allowed is None else ranking.order[allowed[ranking.order]]
    lengths = np.minimum(ragged.sizes(skip) + min(n, len(order)), len(order))
    order = order[: lengths.max(initial=0)]
    rank_of = np.full(len(ranking.order), len(order), np.int32)
    rank_of[order] = np.arange(len(order))
    indptr, owners, ranks = offsets_of(lengths), ragged.owners(skip), rank_of[skip.positions]
    is_unseen = np.ones(indptr[-1], bool)
    is_unseen[(indptr[owners] + ranks)[ranks < lengths[owners]]] = False
    prefixes = ragged.Positions(indptr, order[ranges(np.zeros_like(lengths), lengths)])
    indptr, items = ragged.head(ragged.keep(prefixes, is_unseen), n)
    return TopK(indptr, items, ranking.scores[items], np.ones(len(items), np.int32))
