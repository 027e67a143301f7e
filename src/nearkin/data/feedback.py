"""What kind of feedback some values are, on what scale, and which of them are likes."""

import math
from typing import Literal, NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel

Kind = Literal["clicks", "stars", "counts"]
Scale = tuple[float, float]

# Both were chosen on validation data. Choosing to rate a thing shows interest in its kind, so a
# dislike at full weight turns a strict rater's list upside down.
_NEUTRAL_STRENGTH = 0.5
_WORST_STRENGTH = -0.125
_SMALL_SHARE = 0.1
_TOPS_OF_SCALES = (1.0, 5.0, 10.0, 20.0, 100.0)
_FEWEST_TO_TELL_OUTLIERS = 100
_VALUES_PER_OUTLIER = 2000


class Feedback(NamedTuple):
    """Clicks have one value. Counts, such as plays or spending, are all likes. Stars lie on a scale."""

    kind: Kind
    low: float
    high: float

    @property
    def neutral(self) -> float:
        """The middle of a scale of stars. Below it, a rating is a dislike."""
        return (self.low + self.high) / 2 if self.kind == "stars" else 0.0

    @property
    def like(self) -> float:
        """The value that a bare "I liked it" stands for."""
        return self.high if self.kind == "stars" else 1.0

    def liked(self, values: Array) -> Array:
        """Mark the likes: stars above the middle of the scale, counts above 0, and every click."""
        return np.ones(len(values), bool) if self.kind == "clicks" else values > self.neutral

    def strengths(self, values: Array) -> Array:
        """How much each value counts for its item: `like` counts 1, and a dislike counts against it."""
        if self.kind == "clicks":
            return np.ones(len(values))
        values = values.astype(np.float64, copy=False)
        if self.kind == "counts":
            return np.asarray(np.sign(values) * np.log2(1 + np.abs(values)))
        strengths, neutral = np.empty(len(values)), float(self.neutral)
        _strengths_of_stars(np.ascontiguousarray(values), neutral, self.high - neutral or 1.0, strengths)
        return strengths

    def off_scale(self, values: Array) -> Array:
        """Mark the values that no usual scale around these stars holds, such as -1 or 50 among 1 to 5."""
        if self.kind != "stars":
            return np.zeros(len(values), bool)
        return np.asarray((values < min(self.low, 0)) | (values > usual_top(self.high)))


@kernel
def _strengths_of_stars(stars: Array, neutral: float, reach: float, strengths: Array) -> None:
    """`reach` is how far the top of the scale lies above `neutral`."""
    for at in range(len(stars)):
        leaning = max(-1.0, min((stars[at] - neutral) / reach, 1.0))
        liking = _NEUTRAL_STRENGTH + (1 - _NEUTRAL_STRENGTH) * leaning
        strengths[at] = -leaning * _WORST_STRENGTH if leaning < 0 else liking


def feedback_of(values: Array, kind: Kind | None = None, ignore_outliers: bool = True) -> Feedback:
    """Tell the kind of feedback from its values, unless `kind` names it, and find the scale of stars.

    A few values beyond all the others change neither, so one typing error cannot turn likes into dislikes.
    """
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if kind in ("clicks", "counts"):
        return Feedback(kind, low, high)
    bulk = _bulk_range(values, low, high) if ignore_outliers else (low, high)
    kind = kind or ("clicks" if low == high else _counts_or_stars(values, *bulk))
    return Feedback(kind, *(_scale_of_stars(*bulk) if kind == "stars" else (low, high)))


def usual_top(high: float) -> float:
    """The top of the smallest usual scale that holds `high`."""
    return next((top for top in _TOPS_OF_SCALES if top >= high), high)


def _bulk_range(values: Array, low: float, high: float) -> Scale:
    """The lowest and the highest value, outliers aside."""
    if len(values) < _FEWEST_TO_TELL_OUTLIERS:
        return low, high
    few = 1 + len(values) // _VALUES_PER_OUTLIER

    def is_common(value: float) -> bool:
        return bool(np.count_nonzero(values == value) > few)

    if is_common(low) and is_common(high):
        return low, high
    low, high = np.partition(values, [few, -1 - few])[[few, -1 - few]].tolist()
    # Where values hardly repeat, each new one would nudge the ends. Round ends stay put.
    return low if is_common(low) else float(math.floor(low)), high if is_common(high) else usual_top(high)


def _scale_of_stars(low: float, high: float) -> Scale:
    if low < 0:
        return min(low, -high), max(high, -low)
    top = usual_top(high)  # a few ratings of 3 and 4 are still on a scale from 1 to 5
    return min(low, 1.0 if top > 1 else 0.0), high if low <= 1 and low < high else top


def _counts_or_stars(values: Array, low: float, high: float) -> Kind:
    if low == high or max(high, -low) > _TOPS_OF_SCALES[-1]:
        return "counts" if low == 1 or low < high else "stars"
    if low < 0:  # a few returns among quantities, or else a scale with dislikes
        if np.count_nonzero(values < 0) > _SMALL_SHARE * len(values):
            return "stars"
        values = values[values >= 0]
        low = float(values.min())
    # People mostly rate what they like, whereas counts crowd the bottom of their range and thin out.
    bottom = np.count_nonzero(values < low + (high - low) / 4)
    top = np.count_nonzero(values > high - (high - low) / 4)
    thins_out = top <= len(values) - bottom - top
    # Quantities such as 1 and 2 have no middle to thin out in, and a few bulk orders are no second peak.
    are_quantities = low > 0 and (high <= 3 * low or top <= _SMALL_SHARE * len(values))
    return "counts" if bottom > 0.6 * len(values) and (thins_out or are_quantities) else "stars"
