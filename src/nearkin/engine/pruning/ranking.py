"""From the sums of chosen pairs to top-k lists, with the engine's own rounding and order of ties."""

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.compiling.kernel import kernel
from nearkin.core.errors import Option
from nearkin.core.memory import budget_for, check_budget
from nearkin.engine.kernels.selection import sort, tag_for
from nearkin.engine.parts import TopK
from nearkin.metrics.metric import Metric, Pair
from nearkin.metrics.scores import Rules, ranking_key, rules_of, score_of

_HELD_BYTES = 32  # of a match, in its part and again in the whole
_SPARE_KEYS = 64


def ranked(pairs: TopK, query_stats: Array, candidate_stats: Array, metric: Metric, k: int) -> TopK:
    """Each query's best `k`. The lists of `pairs` are in any order, and hold sums in place of scores."""
    scores = pairs.scores
    if metric.geometry == "cosine":
        with np.errstate(invalid="ignore", divide="ignore"):  # a zero vector has no score
            scores = scores / (query_stats[ragged.owners(pairs)] * candidate_stats[pairs.positions])
    elif metric.geometry == "distance":
        scores = score_at_distance(metric, scores, pairs.overlaps.astype(np.float64))
    best, found = TopK.empty(np.minimum(pairs.sizes, k)), np.empty(len(query_stats), np.int64)
    scratch = np.empty((4, int(pairs.sizes.max(initial=0)) + _SPARE_KEYS), np.int64)
    keys, tags, spare = scratch[0], scratch[1], scratch[2:].ravel()
    count = _rank(pairs._replace(scores=scores), rules_of(metric), k, keys, tags, spare, best, found)
    return TopK(offsets_of(found), *(array[:count].copy() for array in best[1:]))


def score_at_distance(metric: Metric, squares: Array, overlaps: Array | float) -> Array:
    """Finish a "distance" metric for many sums of squared gaps at once."""
    pair = Pair(overlaps, *[np.nan] * 5)  # type: ignore[arg-type]
    return np.asarray(metric.finish((squares,), pair, metric.params))  # type: ignore[arg-type]


def check_results(n_matches: int, memory: int | None) -> None:
    """Refuse a join once the matches that it has found outgrow the budget."""
    n_bytes = n_matches * _HELD_BYTES
    advice = "Raise ", Option("min_score"), ", or ask for fewer matches of each row."
    check_budget(n_bytes, budget_for(n_bytes, memory), "The matches found so far", *advice)


@kernel
def _rank(
    pairs: TopK, rules: Rules, k: int, keys: Array, tags: Array, spare: Array, best: TopK, found: Array
) -> int:
    """Write the lists back to back into `best`, and their lengths into `found`. Returns the total."""
    to = 0
    for query in range(len(found)):
        count = 0
        for at in range(pairs.indptr[query], pairs.indptr[query + 1]):
            keys[count] = ranking_key(pairs.scores[at], np.float64(pairs.overlaps[at]), rules)
            tags[count] = tag_for(pairs.positions[at], pairs.overlaps[at])
            count += keys[count] >= rules.min_key
        sort(keys, tags, count, spare)
        found[query] = min(count, k)
        for at in range(found[query]):
            best.scores[to] = score_of(keys[at])
            best.positions[to], best.overlaps[to] = tags[at] >> 32, tags[at] & 0xFFFFFFFF
            to += 1
    return to
