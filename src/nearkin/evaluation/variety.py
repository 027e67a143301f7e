"""What lists are like, apart from being right: how wide they range, how obscure and how varied they are."""

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.matrix import Matrix
from nearkin.evaluation.measures import Lists
from nearkin.evaluation.truth import Truth, at_positions

# A list's diversity costs as much as all its items' ratings, so it is averaged over a sample.
DIVERSITY_SAMPLE = 500
_LISTS_AT_ONCE = 25


def variety(lists: Lists, truth: Truth, seed: int) -> dict[str, float]:
    """Coverage, novelty and diversity. The last two are NaN where no list has items enough."""
    listed = lists.items[lists.items >= 0]
    times_listed = np.bincount(listed, minlength=len(lists.item_ids))
    popularity, train = truth.popularity(lists.item_ids), truth.train.matrix
    bits = np.log2(train.n_rows / np.maximum(popularity, 1))
    return {
        "coverage": float(np.count_nonzero(times_listed * popularity) / train.n_columns),
        "novelty": float(times_listed @ bits / len(listed)) if len(listed) else np.nan,
        "diversity": _diversity(lists, truth, seed),
    }


def _diversity(lists: Lists, truth: Truth, seed: int) -> float:
    """One minus the mean cosine of the pairs in a list, with an item as the set of its training users."""
    lengths = np.count_nonzero(lists.items >= 0, axis=1)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(lengths > 1))[:DIVERSITY_SAMPLE]
    if not len(rows):
        return np.nan
    in_train = truth.train.item_ids.positions(lists.item_ids)
    items = at_positions(in_train, lists.items[rows], -1)
    audiences = truth.train.matrix.T
    unit = audiences.to_scipy(audiences.per_entry(audiences.sizes**-0.5))

    def summed_cosines(some: Array) -> Array:
        """A sum of unit vectors, squared, is their count plus the cosines of all ordered pairs."""
        counts = np.count_nonzero(some >= 0, axis=1)
        chosen = Matrix(offsets_of(counts), some[some >= 0], np.ones(counts.sum()), audiences.n_rows)
        sums = chosen.to_scipy() @ unit
        sums.data **= 2
        return np.asarray(sums.sum(axis=1) - counts)

    blocks = np.split(items, range(_LISTS_AT_ONCE, len(items), _LISTS_AT_ONCE))
    cosines = np.concatenate([summed_cosines(block) for block in blocks])
    return float(np.clip(1 - cosines / (lengths[rows] * (lengths[rows] - 1)), 0, 1).mean())
