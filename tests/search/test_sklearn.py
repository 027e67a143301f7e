"""`NeighborsTransformer` against scikit-learn's own checks and its `KNeighborsTransformer`."""

import numpy as np
import pytest
from scipy import sparse

pytest.importorskip("sklearn")

from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearkin.sklearn import NeighborsTransformer

RANDOM = np.random.default_rng(0)


@parametrize_with_checks(
    [NeighborsTransformer(), NeighborsTransformer(metric="euclidean", mode="connectivity")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize(
    "metric", ["cosine", "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "correlation"]
)
def test_the_graph_is_that_of_scikit_learn(metric, scale):
    known, new = RANDOM.normal(size=(60, 9)) * scale, RANDOM.normal(size=(7, 9)) * scale
    settings = {"n_neighbors": 4, "metric": metric, "p": 3 if metric == "minkowski" else 2}
    ours, theirs = NeighborsTransformer(**settings), KNeighborsTransformer(**settings)
    for found, wanted in [
        (ours.fit_transform(known), theirs.fit_transform(known)),
        (ours.transform(new), theirs.transform(new)),
    ]:
        assert np.array_equal(found.indices, wanted.indices)
        assert found.data == pytest.approx(wanted.data, rel=1e-8, abs=wanted.data.max() * 1e-6)


@pytest.mark.parametrize("metric", ["cosine", "jaccard", "dice", "hamming"])
@pytest.mark.parametrize("n_neighbors", [6, 37])
def test_samples_that_share_nothing_are_still_neighbors(metric, n_neighbors):
    table = RANDOM.normal(size=(40, 30)) * (RANDOM.random((40, 30)) < 0.08)
    table[np.arange(40), np.arange(40) % 30] = 1
    table = table if metric == "cosine" else table != 0
    wanted = KNeighborsTransformer(n_neighbors=n_neighbors, metric=metric).fit_transform(table)
    found = NeighborsTransformer(n_neighbors, metric=metric).fit_transform(
        table if metric == "hamming" else sparse.csr_array(table)
    )
    assert found.data == pytest.approx(wanted.data, abs=1e-9)
    assert all(len(set(row)) == n_neighbors + 1 for row in found.indices.reshape(40, -1).tolist())


def test_it_feeds_dbscan_and_a_classifier():
    points, labels = make_blobs(300, 10, centers=3, random_state=0)
    graph = NeighborsTransformer(20, metric="euclidean")
    theirs = KNeighborsTransformer(n_neighbors=20).fit_transform(points)
    clusters = make_pipeline(graph, DBSCAN(eps=4.5, metric="precomputed")).fit_predict(points)
    assert np.array_equal(clusters, DBSCAN(eps=4.5, metric="precomputed").fit_predict(theirs))
    assert adjusted_rand_score(labels, clusters) > 0.9
    classifier = make_pipeline(graph, KNeighborsClassifier(metric="precomputed"))
    assert classifier.fit(points[:200], labels[:200]).score(points[200:], labels[200:]) == 1


@pytest.mark.parametrize("settings", [{"p": 3}, {"metric": "pearson"}, {"mode": "score"}, {"n_neighbors": 9}])
def test_settings_that_cannot_apply_are_refused(settings):
    with pytest.raises(ValueError, match=r"applies only|must be one of|n_samples = 8"):
        NeighborsTransformer(**settings).fit_transform(np.eye(8))
