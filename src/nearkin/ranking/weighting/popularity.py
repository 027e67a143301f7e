"""Rankings of the items by popularity, for users of whom a model knows too little."""

from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.ranking.scores.shared import Ranking
from nearkin.ranking.weighting.trend import trend_of


def most_liked(ratings: Ratings, feedback: Feedback) -> Ranking:
    """Rank the items by how many users liked them."""
    matrix = ratings.matrix
    return Ranking(matrix.column_sums(feedback.liked(matrix.values)))


def most_liked_lately(ratings: Ratings, feedback: Feedback) -> Ranking:
    """Rank the items by their likes, faded by age. Without times this is `most_liked`."""
    trend = trend_of(ratings, feedback)
    return most_liked(ratings, feedback) if trend is None else Ranking(trend.recent)


def fill_in_ranking(ratings: Ratings, feedback: Feedback, by_trend: bool) -> Ranking:
    """Make the ranking that tops up short lists. Without `by_trend` it ignores time."""
    return (most_liked_lately if by_trend else most_liked)(ratings, feedback)
