"""The values that a new rating may have. A stray one would shift the scale, and with it everybody's lists."""

from typing import NamedTuple

from nearkin.core.errors import InputError
from nearkin.data.feedback import usual_top
from nearkin.recommenders import Recommender

_LARGEST_COUNT = 1e15


class Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, model: Recommender) -> "Scale":
        """Stars reach a usual top that is one step away, since a small table may lack the best mark."""
        kind, low, high = model.feedback
        are_clicks = kind == "clicks" and (low == 1 or low < high)  # a few ratings, all of 5, are stars
        if are_clicks or not model.ratings.has_values:
            return cls(1.0, 1.0)
        if kind == "counts":
            return cls(-_LARGEST_COUNT if low < 0 else 0.0, _LARGEST_COUNT)
        if kind == "clicks":
            return cls(min(low, 1.0), usual_top(high))
        return cls(low, usual_top(high) if usual_top(high) <= high + 1 else high)

    def checked(self, rating: float | None, place: str) -> float:
        """`place` names the rating in an error."""
        low, high = self
        if rating is None and low == high:
            return low
        if rating is None or not low <= rating <= high:
            wanted = f"from {low:g} to {high:g}" if low < high else f"{low:g} or left out"
            raise InputError(f"{place}: must be {wanted}, not {'missing' if rating is None else rating}.")
        return rating
