"""Lists from a fitted model: for all users at once, and one call at a time with a filter or a history."""

from benchmarks.rows import Row
from benchmarks.sides import lists
from benchmarks.sources import ONE_MILLION, generated, real

SETS = [lists.with_graph(source) for source in (real("anime"), real("gowalla"), ONE_MILLION)]
BATCH_PEERS = {
    "sparse_dot_topn": lists.sparse_dot_topn_all,
    "similaripy": lists.similaripy_all,
    "implicit": lists.implicit_all,
}
ROWS = [
    *(Row("recommend-all", source, lists.ours_all, BATCH_PEERS, goal=4) for source in SETS),
    *(
        Row("recommend-one", source, lists.ours_one_by_one, {"implicit": lists.implicit_one_by_one}, goal=2)
        for source in SETS
    ),
    *(
        Row("recommend-history", source, lists.ours_histories, {"implicit": lists.implicit_histories}, goal=2)
        for source in SETS
    ),
    # These two should cost about the same for each user on ten times the data.
    *(
        Row(task, source, ours, work=lambda matrix: matrix.shape[0])
        for task, ours in (
            ("recommend-capped", lists.ours_capped),
            ("recommend-baseline", lists.ours_baseline),
        )
        for source in (generated(3_000, 2_000, 100_000), generated(30_000, 20_000, 1_000_000))
    ),
]
