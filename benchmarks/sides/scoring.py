"""Six measures of accuracy for ready-made top-20 lists. Each side's truth is prepared beforehand."""

import nearkin as nk
from benchmarks.rows import Job, Source
from benchmarks.sources import real_frame

N = 20
MEASURES = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate")


def listed(name):
    """Gives (train, test, lists) for a set that comes already split."""

    def load(settings):
        train, test = (nk.Ratings(real_frame(half, settings)) for half in (name, f"{name}-test"))
        model = nk.ItemKNN(metric="cosine").fit(train)
        return train, test, model.recommend_all(n=N, users=test.user_ids, unknown="popular")

    return Source(name, load)


def ours(data, threads, as_arrays=False):
    from nearkin.evaluation import Truth, score_lists
    from nearkin.evaluation.lists import lists_of

    train, test, lists = data
    truth = Truth(train, test)
    lists = lists_of(lists, truth, N) if as_arrays else lists
    return Job(lambda: score_lists(lists, truth, N), lambda scores: [scores[name] for name in MEASURES])


def ranx(data, threads, as_arrays=False):
    """From its Qrels and Run objects, or from the arrays that it turns them into."""
    from ranx import Qrels, Run, evaluate

    _, test, lists = data
    ranked = {}
    for user, rank, item in zip(*(lists[name].to_pylist() for name in ("user", "rank", "item")), strict=True):
        ranked.setdefault(str(user), {})[str(item)] = 1 / rank
    inputs = Qrels({str(user): dict.fromkeys(map(str, test[user]), 1) for user in test}), Run(ranked)
    inputs = [each.to_typed_list() for each in inputs] if as_arrays else inputs
    names = [f"{name}@{N}" for name in MEASURES]

    def run():
        return evaluate(*inputs, names, threads=threads, save_results_in_run=False)

    run()  # it compiles on first use
    return Job(run, lambda scores: [scores[name] for name in names])
