"""`Evaluation`: how one model did, with its intervals and its gain over the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from nearkin.core.display import html_table
from nearkin.core.errors import InputError, Option, check_choice
from nearkin.data.results import Tabular
from nearkin.evaluation.intervals import Difference, Interval, Verdict, interval_of, paired
from nearkin.evaluation.lists import Lists
from nearkin.evaluation.measures import ERRORS, Measure, Scores, label_of
from nearkin.evaluation.truth import Truth

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Scores, Tabular):
    """One model's measures: a read-only mapping from each name to its value.

    The names are precision, recall, ndcg, map, mrr, hit_rate, coverage, novelty, diversity and
    cold_users, and also rmse and mae if the model predicts ratings.

    Attributes
    ----------
    truths : tuple of Truth
        The split that it was measured on; several after `pool`.
    n : int
        The length of the lists.
    lists : Lists or None
        The lists that were judged, on the last split.
    baselines : mapping of str to Scores
        How `Popular` did on the same users and, where the data has times, `Trending`.
    """

    truths: tuple[Truth, ...]
    n: int
    lists: Lists | None
    baselines: Mapping[str, Scores]

    @property
    def truth(self) -> Truth:
        """The split that it was measured on, or the last of several."""
        return self.truths[-1]

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% interval of each measure of accuracy, and of RMSE and MAE."""
        return {name: interval_of(each.resampled(self.truth.seed)) for name, each in self.totals.items()}

    @property
    def baseline(self) -> str | None:
        """The name of the baseline with the higher nDCG. None where no lists were judged."""
        return max(self.baselines, key=lambda name: self.baselines[name]["ndcg"], default=None)

    @property
    def versus_baseline(self) -> Difference:
        """The gain in nDCG over the better baseline."""
        return self.versus()

    @property
    def versus_popular(self) -> Difference:
        """The gain in nDCG over `Popular`."""
        return self._paired(self._baseline_scores("popular"), "ndcg")

    @property
    def verdict(self) -> Verdict:
        """Against the better baseline, by nDCG: "better", "worse" or "too close to call"."""
        return self.versus_baseline.verdict

    def versus(self, other: "Evaluation | None" = None, measure: Measure = "ndcg") -> Difference:
        """Compare this model with another, user by user.

        Parameters
        ----------
        other : Evaluation, optional
            One that was made on the same split with the same options. By default, the better baseline.
        measure : str, default "ndcg"
            A measure of accuracy, "rmse" or "mae".

        Returns
        -------
        Difference
            This model's measure minus the other's, with its interval and the verdict.
        """
        if other is None:
            return self._paired(self._baseline_scores(self.baseline), measure)
        if not isinstance(other, Evaluation) or self._terms != other._terms:
            raise InputError("A paired comparison needs an evaluation with the same test data and options.")
        return self._paired(other, measure)

    def to_arrow(self) -> "pa.Table":
        """Return an Arrow table with a row for each measure: measure, value, low and high."""
        import pyarrow as pa

        lows, highs = zip(*(self.intervals.get(name, (None, None)) for name in self), strict=True)
        values = [value if value == value else None for value in self.values()]
        return pa.table({"measure": list(self), "value": values, "low": lows, "high": highs})

    def text_of(self, measure: str) -> str:
        """A measure's value for people to read; "" if this model has none."""
        value = self.get(measure, float("nan"))
        return "" if value != value else f"{value:.{2 if measure == 'novelty' else 4}f}"

    def interval_text(self, measure: str) -> str:
        """A measure's interval for people to read; "" if it has none."""
        return "{:.4f}-{:.4f}".format(*self.intervals[measure]) if measure in self.intervals else ""

    def _repr_html_(self) -> str:
        rows = [[label_of(name), self.text_of(name), self.interval_text(name)] for name in self]
        gain = f"nDCG against {self.baseline}: {spelled(self.versus_baseline)}." if self.baselines else None
        return html_table(gain or "Predicted ratings", ["measure", "value", "95% interval"], rows)

    @property
    def _terms(self) -> list[tuple[object, ...]]:
        """What two evaluations must share to be compared. The seed matters where it ordered the events."""
        return [
            (
                self.n,
                one.like,
                one.seen,
                one.goal,
                one.given,
                len(one.cases.events) and one.seed,
                one.user_ids,
                one.test,
            )
            for one in self.truths
        ]

    def _baseline_scores(self, name: str | None) -> Scores:
        if name is None or name not in self.baselines:
            raise InputError(
                "With ", Option("lists", False), " no baseline is measured. Use versus(other, 'rmse')."
            )
        return self.baselines[name]

    def _paired(self, other: Scores, measure: str) -> Difference:
        check_choice("measure", measure, [name for name in self.totals if name in other.totals])
        return paired(self.totals[measure], other.totals[measure], self.truth.seed, measure in ERRORS)


def spelled(difference: Difference) -> str:
    """A difference for people to read."""
    mean, low, high, verdict = difference
    return f"{verdict}, {mean:+.4f} (95% interval {low:+.4f} to {high:+.4f})"
