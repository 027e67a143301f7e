"""Peers for exact search among embeddings, and both sides of a threshold join."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

import nearkin as nk
from benchmarks.rows import Job
from benchmarks.sides.neighbors import checked_rows, fresh

_BLOCK_ROWS = 512
_MOST_MATCHES = 100  # a peer needs some limit, and no row of the benchmark comes near this one


def _unit(rows, metric):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else rows


def _scores(values, metric):
    """Our scores, best first, from products or from squared distances."""
    scores = 1 / (1 + np.sqrt(values.clip(0))) if metric == "euclidean" else values
    return np.sort(scores[checked_rows(len(scores))])[:, ::-1].clip(0)


def numpy_blocks(rows, threads, metric, k=10):
    """A float32 product for a block of rows at a time, and then `argpartition`. Threads take whole blocks."""
    from threadpoolctl import threadpool_limits

    def run():
        vectors = _unit(rows, metric)
        halves = np.einsum("ij,ij->i", vectors, vectors) / 2

        def best_from(first):
            products = vectors[first : first + _BLOCK_ROWS] @ vectors.T
            if metric == "euclidean":
                products -= halves
            np.fill_diagonal(products[:, first:], -np.inf)
            return np.take_along_axis(products, np.argpartition(products, -k)[:, -k:], axis=1)

        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            best = np.concatenate(list(pool.map(best_from, range(0, len(rows), _BLOCK_ROWS))))
        return 2 * (halves[:, None] - best) if metric == "euclidean" else best

    return Job(run, lambda best: _scores(best, metric))


def faiss_flat(rows, threads, metric, k=10):
    """faiss' exact search, with no index to build."""
    import faiss

    faiss.omp_set_num_threads(threads)
    kind = faiss.METRIC_L2 if metric == "euclidean" else faiss.METRIC_INNER_PRODUCT

    def run():
        vectors = _unit(rows, metric)
        return faiss.knn(vectors, vectors, k + 1, kind)

    def answer(found):
        values, positions = found
        self_last = np.argsort(positions == np.arange(len(rows))[:, None], kind="stable")
        return _scores(np.take_along_axis(values, self_last[:, :k], axis=1), metric)

    return Job(run, answer)


def _pairs_and_sum(graph, threshold):
    """Of the pairs clear of the threshold, since a peer's float32 may fall on either side of it."""
    graph = sparse.coo_array(graph)
    scores = graph.data[(graph.row != graph.col) & (graph.data > threshold + 1e-3)]
    return np.array([len(scores), scores.sum(dtype=np.float64)])


def ours_join(rows, threads, threshold=0.8):
    return Job(
        lambda: nk.neighbors(fresh(rows), k=None, min_score=threshold, threads=threads),
        lambda graph: _pairs_and_sum(graph.to_scipy(), threshold),
    )


def sparse_dot_topn_join(rows, threads, threshold=0.8):
    from sparse_dot_topn import sp_matmul_topn

    unit = sparse.csr_matrix(rows)
    return Job(
        lambda: sp_matmul_topn(unit, unit.T.tocsr(), _MOST_MATCHES, threshold=threshold, n_threads=threads),
        lambda graph: _pairs_and_sum(graph, threshold),
    )
