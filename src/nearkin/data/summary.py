"""The figures that tell what kind of data some ratings are."""

from typing import Any

import numpy as np

from nearkin.core.arrays import Array
from nearkin.data.events import GUEST, pair_keys
from nearkin.data.ratings import Ratings
from nearkin.data.weights import weights_of_kinds

_MOST_BARS = 12
_LATEST_TIME = 2e11


def summary(ratings: Ratings) -> dict[str, Any]:
    """Describe some ratings as plain values by name, ready for JSON."""
    matrix = ratings.matrix
    by_popularity = np.sort(matrix.column_sizes)[::-1]
    facts: dict[str, Any] = {
        "ratings": ratings.n_ratings,
        "users": ratings.n_users,
        "items": ratings.n_items,
        "density": ratings.n_ratings / max(ratings.n_users * ratings.n_items, 1),
        "events": ratings.n_events,
        "repeats": ratings.n_repeats,
        "merge": ratings.rules.merge or "latest",
        "feedback": _feedback(ratings),
        "per_user": _spread(matrix.sizes),
        "per_item": _spread(matrix.column_sizes),
        "top_tenth_share": int(by_popularity[: -(-ratings.n_items // 10)].sum()) / max(ratings.n_ratings, 1),
        "items_rated_once": int((by_popularity == 1).sum()),
        "histogram": _histogram(matrix.values) if ratings.has_values else [],
    }
    log = ratings.source.log
    if (times := ratings.times if log is None else log.times) is not None:
        span = np.fmin.reduce(times), np.fmax.reduce(times)
        are_dates = span[0] > 1e8 and span[1] < _LATEST_TIME  # small numbers are a mere order
        facts["times"] = [
            str(np.datetime64(int(end), "s"))[:10] if are_dates else f"{end:.15g}" for end in span
        ]
    return facts if log is None else facts | _about_events(ratings)


def _about_events(ratings: Ratings) -> dict[str, Any]:
    log = ratings.log
    facts: dict[str, Any] = {"guest_events": int(np.count_nonzero(log.users == GUEST))}
    pairs = np.sort(pair_keys(*log.without_guests()[:2]))  # `n_repeats` does not follow updates
    facts["repeats"] = int(np.count_nonzero(pairs[1:] == pairs[:-1]))
    if ratings.rules.nets_returns and log.values is not None:
        facts["returns"] = int(np.count_nonzero(log.values < 0))
    if ratings.has_baskets and (baskets := ratings.baskets).n_users:
        facts |= {"baskets": baskets.n_users, "per_basket": _spread(baskets.matrix.sizes)}
    if log.kind_ids is not None and log.kinds is not None:
        counts = np.bincount(log.kinds[log.kinds >= 0], minlength=len(log.kind_ids)).tolist()
        are_weighed = ratings.rules.has_amounts
        weights = (
            weights_of_kinds(log.kind_ids, ratings.rules.weights) if are_weighed else [None] * len(counts)
        )
        facts["kinds"] = {
            str(kind): {"count": count, "weight": weight}
            for kind, count, weight in zip(log.kind_ids, counts, weights, strict=True)
        }
    return facts


def _feedback(ratings: Ratings) -> str:
    low, high = ratings.matrix.extent
    if (kind := ratings.feedback.kind) == "clicks":
        values = f"every value {low:g}" if low == high else "values that all count as 1"
        return f"clicks or purchases, with {values if ratings.has_values else 'no ratings'}"
    return f"{'counts' if kind == 'counts' else 'ratings'} from {low:g} to {high:g}"


def _spread(sizes: Array) -> dict[str, float]:
    sizes = sizes if len(sizes) else np.zeros(1)
    return {"least": int(sizes.min()), "median": float(np.median(sizes)), "most": int(sizes.max())}


def _histogram(values: Array) -> list[dict[str, float]]:
    """A bar for each value if there are few; else for equal ranges, or for powers of ten on a long tail."""
    distinct, counts = np.unique(values, return_counts=True)
    lows = highs = distinct
    if len(distinct) > _MOST_BARS:
        edges = np.linspace(distinct[0], distinct[-1], 11)
        if distinct[0] >= 0 and distinct[-1] > 1000 and distinct[-1] < 1e15:
            edges = np.append(0, 10.0 ** np.arange(1, np.ceil(np.log10(distinct[-1])) + 1))
        counts, lows, highs = np.histogram(distinct, edges, weights=counts)[0], edges[:-1], edges[1:]
    return [
        {"from": float(low), "to": float(high), "count": int(count)}
        for low, high, count in zip(lows, highs, counts, strict=True)
    ]
