"""Rankings of the items by popularity, for users of whom a model knows too little."""

from nearkin.data.feedback import Feedback
from nearkin.data.ratings import Ratings
from nearkin.ranking.shared import Ranking


def most_liked(ratings: Ratings, feedback: Feedback) -> Ranking:
    """Rank the items by how many users liked them."""
    matrix = ratings.matrix
    return Ranking(matrix.column_sums(feedback.liked(matrix.values)))


def fill_in_ranking(ratings: Ratings, feedback: Feedback, by_trend: bool) -> Ranking:
    """The ranking that tops up short lists. Without `by_trend` it ignores time."""
    return most_liked(ratings, feedback)
