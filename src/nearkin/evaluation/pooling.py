"""`pool`: one comparison from those of several splits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nearkin.core.errors import InputError
from nearkin.evaluation.comparison import Comparison
from nearkin.evaluation.intervals import summed
from nearkin.evaluation.measures import Scores
from nearkin.evaluation.results import Evaluation


def pool(comparisons: Iterable[Comparison]) -> Comparison:
    """Join comparisons of the same models on several splits, such as those of `k_fold`, into one.

    Every case counts once, and a user who is in several splits is resampled as one user.

    Parameters
    ----------
    comparisons : iterable of Comparison
        What `compare` gave on each split, with the same models and options.

    Returns
    -------
    Comparison
        Its `folds` are the comparisons given.

    Examples
    --------
    >>> from nearkin.evaluation import pool
    >>> folds = nk.k_fold({user: range(user % 2, 20, 2) for user in range(30)}, k=2)
    >>> pool(nk.compare({"knn": nk.ItemKNN()}, train, test, n=5) for train, test in folds).winner
    'knn'
    """
    folds = () if isinstance(comparisons, Mapping) else tuple(comparisons)
    if not folds or not all(isinstance(fold, Comparison) for fold in folds):
        raise InputError("pool takes a list of what compare gave on each split.")
    first = folds[0]
    if any(_terms(fold) != _terms(first) for fold in folds):
        raise InputError("Only comparisons of the same models, with the same options, can be pooled.")
    scores = {name: _pooled([fold[name] for fold in folds]) for name in first}
    baselines = {name: scores[row] for name, row in first.baseline_rows.items()}
    truths = tuple(truth for fold in folds for truth in fold[fold.winner].truths)
    evaluations = {
        name: replace(
            folds[-1][name], figures=one.figures, totals=one.totals, truths=truths, baselines=baselines
        )
        for name, one in scores.items()
    }
    return first if len(folds) == 1 else Comparison(evaluations, first.baseline_rows, folds)


def _terms(comparison: Comparison) -> tuple[object, ...]:
    best = comparison[comparison.winner]
    measures = {name: set(one) for name, one in comparison.items()}
    return measures, comparison.baseline_rows, best.n, best.truth.goal, best.truth.seen, best.truth.given


def _pooled(folds: Sequence[Evaluation]) -> Scores:
    """Measures that are no mean over users, such as coverage, are averaged over the folds."""
    totals = {name: summed([fold.totals[name] for fold in folds]) for name in folds[0].totals}
    means = {name: float(np.mean([fold[name] for fold in folds])) for name in folds[0]}
    return Scores(means | {name: each.value for name, each in totals.items()}, totals)
