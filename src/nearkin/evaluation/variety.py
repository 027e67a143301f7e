"""What lists are like, apart from being right: how wide they range, how obscure and how varied they are."""

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.evaluation.lists import Lists
from nearkin.evaluation.lookup import at_positions, users_per_item
from nearkin.evaluation.truth import Truth

# A list's diversity costs as much as all its items' ratings, so it is averaged over a sample.
DIVERSITY_SAMPLE = 500


def variety(lists: Lists, truth: Truth) -> dict[str, float]:
    """Coverage, novelty and diversity. The last two are NaN where no list has items enough."""
    listed = lists.items[lists.items >= 0]
    times_listed = np.bincount(listed, minlength=len(lists.item_ids))
    popularity, train = users_per_item(truth.train, lists.item_ids), truth.train.matrix
    bits = np.log2(train.n_rows / np.maximum(popularity, 1))
    return {
        "coverage": float(np.count_nonzero(times_listed * popularity) / train.n_columns),
        "novelty": float(times_listed @ bits / len(listed)) if len(listed) else np.nan,
        "diversity": _diversity(lists, truth),
    }


def _diversity(lists: Lists, truth: Truth) -> float:
    """One minus the mean cosine of the pairs in a list, with an item as the set of its training users."""
    lengths = np.count_nonzero(lists.items >= 0, axis=1)
    rows = np.random.default_rng(truth.seed).permutation(np.flatnonzero(lengths > 1))[:DIVERSITY_SAMPLE]
    if not len(rows):
        return np.nan
    in_train = truth.train.item_ids.positions(lists.item_ids)
    items = at_positions(in_train, lists.items[rows], -1)
    audiences, cosines = truth.train.matrix.T, np.empty(len(rows))
    sums = np.zeros(audiences.n_columns)
    _sum_cosines(audiences.indptr, audiences.indices, items.ravel(), items.shape[1], sums, cosines)
    return float(np.clip(1 - 2 * cosines / (lengths[rows] * (lengths[rows] - 1)), 0, 1).mean())


@kernel
def _sum_cosines(indptr: Array, users: Array, items: Array, width: int, sums: Array, cosines: Array) -> None:
    """Sum the cosines of each list's pairs: each item's unit vector times the sum of those before it."""
    for row in range(len(cosines)):
        total = 0.0
        for place in range(row * width, (row + 1) * width):
            if items[place] >= 0:
                start, stop = indptr[items[place]], indptr[items[place] + 1]
                cell = max(stop - start, 1) ** -0.5
                for at in range(start, stop):
                    total += cell * sums[users[at]]
                    sums[users[at]] += cell
        cosines[row] = total
        for place in range(row * width, (row + 1) * width):
            if items[place] >= 0:
                for at in range(indptr[items[place]], indptr[items[place] + 1]):
                    sums[users[at]] = 0.0
