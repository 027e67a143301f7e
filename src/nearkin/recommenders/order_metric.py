"""The metric "y follows x", by which `NextItem` compares items.

Items are the rows and users the columns, as for any item similarity. The values are positions: 1 for
the first item of a user's history, 2 for the next. So a new event leaves the earlier values as they are.
"""

from nearkin.core.arrays import Array
from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.metrics.metric import Metric, Params, State
from nearkin.metrics.products import over_stats
from nearkin.metrics.rows import Prepared, Rows
from nearkin.ranking.weighting.recency import steps_back

_QUERY_POWER = 0.65  # chosen on validation splits of the sets in docs/time.md


def follows(window: float, backward: float, popularity_penalty: float, damping: float) -> Metric:
    """Sum the nearness of y to x over the users who have both, and divide by powers of their popularity.

    `damping` is added to each item's count of users, so that rare items are not favored.
    """
    params = window, backward, popularity_penalty, damping
    return Metric((0.0,), _add_nearness, over_stats, params, _with_damped_sizes, reads=("x_stat", "y_stat"))


def positions_in_histories(ratings: Ratings, moments: Array, feedback: Feedback) -> Ratings:
    """Replace each value by its position in the user's history, and leave out the dislikes."""
    if feedback.kind != "clicks":
        is_interest = feedback.strengths(ratings.matrix.values) > 0
        ratings, moments = ratings.keep(is_interest), moments[is_interest]
    matrix = ratings.matrix
    positions = matrix.per_entry(matrix.sizes + 1) - steps_back(matrix, moments)
    return Ratings.from_parts(
        ratings.parts._replace(matrix=matrix.with_values(positions), times=None), check=False
    )


def _add_nearness(state: State, x: float, y: float, params: Params) -> State:
    """Add 1 where y comes right after x, less for a wider gap, and less again where y came first."""
    window, backward, gap = params[0], params[1], y - x
    direction = 1.0 if gap > 0 else backward if gap < 0 else (1 + backward) / 2
    return (state[0] + direction * window / (window + max(abs(gap) - 1, 0.0)),)


def _with_damped_sizes(rows: Rows, params: Params) -> Prepared:
    _, _, popularity_penalty, damping = params
    power = _QUERY_POWER if rows.are_queries else popularity_penalty
    return rows.matrix.values, (rows.sizes + damping) ** power
