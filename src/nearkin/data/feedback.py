"""What kind of feedback some ratings are, and which of them are likes."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import check_choice
from nearkin.data.ratings import Ratings

Kind = Literal["clicks", "stars", "counts"]

# Both were chosen on validation data. Choosing to rate a thing shows interest in its kind, so a
# dislike at full weight turns a strict rater's list upside down.
_NEUTRAL_STRENGTH = 0.5
_WORST_STRENGTH = -0.125
_MOST_STRAYS = 0.1
_TOPS_OF_SCALES = (1.0, 5.0, 10.0, 20.0, 100.0)


class Feedback(NamedTuple):
    """Clicks have one value. Counts, such as plays or spending, are all likes. Stars lie on a scale."""

    kind: Kind
    low: float
    high: float

    @property
    def neutral(self) -> float:
        """The middle of a scale of stars. Below it, a rating is a dislike."""
        return (self.low + self.high) / 2 if self.kind == "stars" else 0.0

    def liked(self, values: Array) -> Array:
        """Stars above the middle of the scale, counts above 0, and every click."""
        return np.ones(len(values), bool) if self.kind == "clicks" else values > self.neutral

    @property
    def like(self) -> float:
        """The value that a bare "I liked it" stands for."""
        return self.high if self.kind == "stars" else 1.0

    def strengths(self, values: Array) -> Array:
        """How much each value counts for its item: `like` counts 1, and a dislike counts against it."""
        if self.kind == "clicks":
            return np.ones(len(values))
        values = values.astype(np.float64, copy=False)
        if self.kind == "counts":
            return np.asarray(np.sign(values) * np.log2(1 + np.abs(values)))
        leaning = np.clip((values - self.neutral) / ((self.high - self.neutral) or 1.0), -1, 1)
        liking = _NEUTRAL_STRENGTH + (1 - _NEUTRAL_STRENGTH) * leaning
        return np.where(leaning < 0, -leaning * _WORST_STRENGTH, liking)


def of(ratings: Ratings, kind: Kind | None = None) -> Feedback:
    """`kind` overrules what the values suggest."""
    if kind is not None:
        check_choice("feedback", kind, get_args(Kind))
        return _of_kind(ratings, kind)
    if "feedback" not in ratings.derived:
        ratings.derived["feedback"] = _of_kind(ratings, _kind(ratings))
    feedback: Feedback = ratings.derived["feedback"]
    return feedback


def usual_top(high: float) -> float:
    """The top of the smallest usual scale that holds `high`."""
    return next((top for top in _TOPS_OF_SCALES if top >= high), high)


def _of_kind(ratings: Ratings, kind: Kind) -> Feedback:
    """The feedback of ratings whose kind is known."""
    low, high = ratings.matrix.extent
    if kind != "stars":
        return Feedback(kind, low, high)
    if low < 0:
        return Feedback(kind, min(low, -high), max(high, -low))
    # A few ratings of 3 and 4 are still on a scale from 1 to 5.
    top = usual_top(high)
    return Feedback(kind, min(low, 1.0 if top > 1 else 0.0), high if low <= 1 and low < high else top)


def _kind(ratings: Ratings) -> Kind:
    values, (low, high) = ratings.matrix.values, ratings.matrix.extent
    if not ratings.has_values or low == high:
        return "clicks"
    if max(high, -low) > _TOPS_OF_SCALES[-1]:
        return "counts"
    if low < 0:  # a few returns among quantities, or else a scale with dislikes
        if np.count_nonzero(values < 0) > _MOST_STRAYS * len(values):
            return "stars"
        values = values[values >= 0]
        low = float(values.min())
    # People mostly rate what they like, whereas counts crowd the bottom of their range and thin out.
    bottom = np.count_nonzero(values < low + (high - low) / 4)
    top = np.count_nonzero(values > high - (high - low) / 4)
    thins_out = top <= len(values) - bottom - top
    # Quantities such as 1 and 2 have no middle to thin out in, and a few bulk orders are no second peak.
    are_quantities = low > 0 and (high <= 3 * low or top <= _MOST_STRAYS * len(values))
    return "counts" if bottom > 0.6 * len(values) and (thins_out or are_quantities) else "stars"
