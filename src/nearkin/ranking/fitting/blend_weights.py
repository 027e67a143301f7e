"""Learning a blend's weights: one for each model on rated items, and one for each on new items.

The constants here were chosen on validation splits of the sets in docs/accuracy.md.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.ranking.fitting.blending import best_scores
from nearkin.ranking.fitting.holdout import HeldOut
from nearkin.ranking.fitting.weight_fitting import Examples, Weights, fit_weights
from nearkin.ranking.lists import Scorer
from nearkin.ranking.queries.batch import QueryBatch, merged
from nearkin.ranking.scores.dense import DenseScores
from nearkin.ranking.scores.votes import Scores, Votes, matrix_of

_CANDIDATES_EACH = 40
_LIST_LENGTH = 10
_RATED_SCALES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1.0)
_NEW_ITEM_SCALES = np.exp2(np.arange(-24, 13) / 8)


def equal_weights(n_models: int) -> Weights:
    """Return the weights that a fit starts from, and that data too small for a fit keeps."""
    return Weights(np.ones(2 * n_models), np.empty(0))


def fit_blend(examples: Examples) -> Weights:
    """Fit the weights, and then check them on the top of each list, which the loss sees only roughly.

    A model that does better alone than the blend takes its place, and then each weight in turn tries a few
    other values. New items need to be shown to be rated, so their weights go as high as keeps half of the
    blend's lead over the best single model.
    """
    start = equal_weights(len(examples.terms) // 2)
    if (fitted := fit_weights(examples, start, positive=True)) is start:
        return start
    rated, new = fitted.terms.reshape(2, -1)
    alone = np.eye(len(rated)) * rated.max()
    rated = max([rated, *alone], key=lambda weights: _gain(examples, weights, 0 * new))
    for unit in alone:
        tries = [rated, *(np.where(unit > 0, scale * unit, rated) for scale in _RATED_SCALES)]
        rated = max(tries, key=lambda weights: _gain(examples, weights, 0 * new))
    gains = np.array([_gain(examples, rated, scale * new) for scale in _NEW_ITEM_SCALES])
    best_alone = min(max(_gain(examples, weights, weights) for weights in alone), gains.max())
    scale = _NEW_ITEM_SCALES[gains >= (best_alone + gains.max()) / 2].max()
    has_scored_new = examples.terms[len(rated) :].any(axis=1)
    return fitted._replace(terms=np.concatenate([rated, np.where(has_scored_new, scale * new, rated)]))


def _gain(examples: Examples, rated: Array, new: Array) -> float:
    """Return the discounted cumulative gain of the lists that some weights make, summed over the users."""
    hits, scores = (
        examples.hits,
        np.einsum("k,kn->n", np.append(rated, new).astype(np.float32), examples.terms),
    )
    places = np.arange(hits.n_entries) - hits.per_entry(hits.indptr[:-1])
    by_place = Matrix(hits.indptr, places, scores, int(hits.sizes.max())).keep(scores > 0)
    top = Votes.of_rows(by_place).top(_LIST_LENGTH, hits.keep(np.zeros(len(scores), bool)), None, 1)
    users = ragged.owners(top)
    ranks = np.arange(len(users)) - top.indptr[users]
    return float((hits.values[hits.indptr[users] + top.positions] / np.log2(ranks + 2)).sum())


def blend_examples(parts: Sequence[Scorer], queries: QueryBatch, held: HeldOut, is_rated: Array) -> Examples:
    """Gather every model's best candidates for one block of users, and every model's score for each.

    There is a term for each model on the items that it has seen rated, and then one for each on new items.
    Only items that `is_rated` marks are candidates, since no other can be a hit.
    """
    is_new = held.train.matrix.column_sizes == 0
    groups = [group for group in (is_rated & ~is_new, is_rated & is_new) if group.any()]
    scores = [_worked_out(part.score_batch(queries, Resources(1))) for part in parts]
    tops = (one.top(_CANDIDATES_EACH, queries.skipped, group, 1) for one in scores for group in groups)
    listed = (matrix_of(ragged.keep(top, top.scores > 0), len(is_rated)) for top in tops)
    hits = held.hits(queries.users, merged(reduce(ragged.joined, listed), adds_up=False))
    scaled = [one.at(hits) / hits.per_entry(best_scores(one, queries, 1)) for one in scores]
    terms, are_new = np.nan_to_num(np.array(scaled, np.float32)), is_new[hits.indices]
    return Examples(hits, np.vstack([terms * ~are_new, terms * are_new]), np.empty((0, hits.n_entries)))


def _worked_out(scores: Scores) -> Scores:
    """Work dense scores out now, and not again for each question."""
    if not isinstance(scores, DenseScores):
        return scores
    array = scores.as_array()
    return DenseScores(scores.queries, lambda _: array, len(array), 1)
