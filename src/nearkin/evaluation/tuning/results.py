"""What `tune` gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from nearkin.data.results import Tabular, table_as_html
from nearkin.evaluation.measures import Measure
from nearkin.recommenders import Recommender

if TYPE_CHECKING:
    import pyarrow as pa


class Trial(NamedTuple):
    """One model that was tried.

    Attributes
    ----------
    model : str
        The model, written as `--model` and `evaluate` take it.
    score : float
        The measure on the validation data.
    seconds : float
        How long it took to fit and to measure.
    """

    model: str
    score: float
    seconds: float


@dataclass(frozen=True, repr=False)
class Tuning(Tabular):
    """The result of a search.

    Attributes
    ----------
    leaderboard : tuple of Trial
        The models tried, best first. A blend that gained nothing is left out.
    measure : str
        What they were ranked by.
    summary : tuple of str
        Sentences on the winner, its gain over the best untuned model, the split, and why the search ended.
    """

    leaderboard: tuple[Trial, ...]
    measure: Measure
    summary: tuple[str, ...]
    _winner: Recommender

    @property
    def best(self) -> Recommender:
        """The winner, unfitted."""
        return self._winner.unfitted()

    def to_arrow(self) -> "pa.Table":
        """Return the leaderboard as an Arrow table: rank, the measure, seconds and model."""
        import pyarrow as pa

        models, scores, seconds = map(list, zip(*self.leaderboard, strict=True))
        ranks = range(1, len(models) + 1)
        return pa.table({"rank": ranks, self.measure: scores, "seconds": seconds, "model": models})

    def __repr__(self) -> str:
        model, score, _ = self.leaderboard[0]
        return f"<Tuning of {len(self.leaderboard)} models: {self.measure} {score:.4f} by {model}>"

    def _repr_html_(self) -> str:
        return table_as_html(" ".join(self.summary[:2]), self.to_arrow())
