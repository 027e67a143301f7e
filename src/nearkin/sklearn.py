"""nearkin's exact search as a scikit-learn transformer. It needs the `sklearn` extra."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix, issparse

from nearkin import metrics
from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError, Option, check_choice, check_count, import_extra
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings
from nearkin.engine import TopK
from nearkin.engine.merge import merged
from nearkin.scale.blocks import rows_at
from nearkin.search.matches import graph_of
from nearkin.search.space import Space, rows_from

import_extra("sklearn", "sklearn")
from joblib import effective_n_jobs  # noqa: E402
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix
    from sklearn.utils import Tags


class _Distance(NamedTuple):
    """One of scikit-learn's distances, as a metric of nearkin."""

    metric: str
    of_scores: Callable[[Array], Array]
    takes_sparse: bool = False
    """Whether zeros may be left out. A pair that then shares nothing is at distance 1."""


def _from_one(scores: Array) -> Array:
    return 1 - scores


def _from_inverse(scores: Array) -> Array:
    return 1 / scores - 1


_DISTANCES = {
    "cosine": _Distance("cosine", _from_one, takes_sparse=True),
    "jaccard": _Distance("jaccard", _from_one, takes_sparse=True),
    "dice": _Distance("dice", _from_one, takes_sparse=True),
    "correlation": _Distance("centered_cosine", _from_one),
    "hamming": _Distance("agreement", _from_one),
    "euclidean": _Distance("euclidean", _from_inverse),
    "sqeuclidean": _Distance("squared_euclidean", _from_inverse),
    "manhattan": _Distance("manhattan", _from_inverse),
    "chebyshev": _Distance("chebyshev", _from_inverse),
    "minkowski": _Distance("minkowski", _from_inverse),
}
_OTHER_NAMES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn samples into a sparse graph of their nearest neighbors, as `KNeighborsTransformer` does.

    Give the graph to an estimator with `metric="precomputed"`, such as DBSCAN, TSNE or
    `KNeighborsClassifier`. Data means what it does in scikit-learn: a cell that is not stored is 0.

    Parameters
    ----------
    n_neighbors : int
        How many neighbors each sample gets. A fitted sample is its own nearest. So as in scikit-learn,
        the mode "distance" adds one more.
    metric : str
        "cosine", "jaccard" or "dice", for arrays and sparse matrices. For arrays, also "euclidean",
        "sqeuclidean", "manhattan", "chebyshev", "minkowski", "correlation" or "hamming".
    mode : {"distance", "connectivity"}
        Whether the graph holds distances or ones.
    p : float
        The power of "minkowski".
    n_jobs : int, optional
        How many threads to use. By default, and with -1, one for each core.

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> from sklearn.pipeline import make_pipeline
    >>> from nearkin.sklearn import NeighborsTransformer
    >>> pipeline = make_pipeline(
    ...     NeighborsTransformer(n_neighbors=2), DBSCAN(eps=0.1, min_samples=2, metric="precomputed")
    ... )
    >>> pipeline.fit_predict([[1, 0], [5, 1], [0, 1], [1, 6]]).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "cosine",
        mode: Literal["distance", "connectivity"] = "distance",
        p: float = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.mode = mode
        self.p = p
        self.n_jobs = n_jobs

    def fit(self, X: "ArrayLike | sparray | spmatrix", y: object = None) -> Self:
        """Keep a copy of the samples among which neighbors are found.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : ignored
            It is there for pipelines.

        Returns
        -------
        NeighborsTransformer
            This transformer.
        """
        check_count("n_neighbors", self.n_neighbors)
        check_choice("mode", self.mode, ("distance", "connectivity"))
        check_choice("metric", self.metric, [*_DISTANCES, *_OTHER_NAMES])
        if self.p != 2 and self.metric != "minkowski":
            raise InputError(Option("p"), " applies only to ", Option("metric", "minkowski"), ".")
        X = self._checked(X, reset=True)
        self._is_sparse = issparse(X)
        # A score of 1 / (1 + distance) keeps the digits only of distances above 1, so the data is scaled up.
        is_inverse = self._distance.of_scores is _from_inverse
        self._exponent = 30 - int(np.frexp(np.abs(X).max())[1]) if is_inverse else 0
        self._samples = self._rows(X)
        self.n_samples_fit_ = self._n_features_out = X.shape[0]
        return self

    def transform(self, X: "ArrayLike | sparray | spmatrix") -> csr_matrix:
        """Find each sample's neighbors among the fitted ones.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_queries, n_features)
            The samples to find neighbors for.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_queries, n_samples_fit_)
            Each row holds its neighbors, nearest first. A distance of 0 is stored like any other.
        """
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        rows = self._rows(csr_matrix(X) if self._is_sparse else X.toarray() if issparse(X) else X)
        return self._graph(rows, graph_of(rows, self._metric, self._k, self._resources, self._samples).best)

    def fit_transform(self, X: "ArrayLike | sparray | spmatrix", y: object = None) -> csr_matrix:
        """Give what `fit(X).transform(X)` does, in half the work, since each pair is scored once.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_samples, n_samples)
            As in `transform`.
        """
        rows, metric = self.fit(X)._samples, self._metric
        others = graph_of(rows, metric, self._k, self._resources).best
        is_defined = rows.matrix.sizes > 0
        if metric.geometry == "cosine":
            is_defined = Space.new(rows, metric).candidates.row_stats.stats > 0
        positions = np.flatnonzero(is_defined).astype(np.int32)
        selves = TopK(offsets_of(is_defined), positions, np.ones(len(positions)), np.ones_like(positions))
        return self._graph(rows, merged(others, selves, self._k))

    def __sklearn_tags__(self) -> "Tags":
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric in _DISTANCES and self._distance.takes_sparse
        return tags

    @property
    def _distance(self) -> _Distance:
        return _DISTANCES[_OTHER_NAMES.get(self.metric, self.metric)]

    @property
    def _metric(self) -> metrics.Metric:
        return metrics.minkowski(self.p) if self.metric == "minkowski" else metrics.get(self._distance.metric)

    @property
    def _k(self) -> int:
        k = self.n_neighbors + (self.mode == "distance")
        if k > self.n_samples_fit_:
            raise InputError(
                f"This takes {k} neighbors of each sample, but n_samples = {self.n_samples_fit_}."
            )
        return k

    @property
    def _resources(self) -> Resources:
        return Resources.of(None if self.n_jobs in (None, -1) else effective_n_jobs(self.n_jobs))

    def _checked(self, X: Any, reset: bool) -> Any:
        formats = "csr" if self._distance.takes_sparse else False
        return validate_data(self, X, accept_sparse=formats, dtype=[np.float64, np.float32], reset=reset)

    def _rows(self, X: Any) -> Ratings:
        """A copy of `X` as rows to compare."""
        if not issparse(X):
            return rows_from(np.ldexp(X, self._exponent), self._metric)
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
        return rows_from(X, self._metric)

    def _graph(self, rows: Ratings, best: TopK) -> csr_matrix:
        """Turn the lists of `rows` into a graph with equally many neighbors in each row."""
        k, n = self._k, self.n_samples_fit_
        positions, scores = np.zeros((len(rows), k), np.int32), np.zeros((len(rows), k))
        is_found = np.arange(k) < best.sizes[:, None]
        positions[is_found], scores[is_found] = best.positions, best.scores
        # nearkin lists no pair that shares nothing or is undefined. Here such a pair has a score of 0.
        for row in np.flatnonzero(scores[:, -1] <= 0).tolist():
            known = ragged.take(best, np.array([row]))
            if scores[row, -1] < 0:  # the list is full, so it does not tell which samples are absent
                known = Space.of(self._samples, self._metric).top_k_for(rows_at(rows, np.array([row])), None)
            absent = np.setdiff1d(np.arange(min(n, len(known.scores) + k)), known.positions)
            all_scores = np.append(known.scores, np.zeros(len(absent)))
            order = np.argsort(-all_scores, kind="stable")[:k]
            positions[row], scores[row] = np.append(known.positions, absent)[order], all_scores[order]
        if self.mode == "connectivity":
            values = np.ones(scores.shape)
        else:
            power = 2 if self.metric == "sqeuclidean" else 1
            values = np.ldexp(self._distance.of_scores(scores), -self._exponent * power)
        return csr_matrix((values.ravel(), positions.ravel(), np.arange(len(rows) + 1) * k), (len(rows), n))
