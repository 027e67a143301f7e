"""What `evaluate` and `compare` give."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nearkin.core.errors import InputError, check_choice
from nearkin.evaluation.intervals import Difference, Interval, paired
from nearkin.evaluation.measures import ACCURACY, Lists, Scores
from nearkin.evaluation.truth import Truth
from nearkin.recommenders.recommender import features_from

LABELS = {"ndcg": "nDCG", "map": "MAP", "mrr": "MRR", "hit_rate": "hit rate", "rmse": "RMSE", "mae": "MAE"}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Scores):
    """One model's measures by name: precision, recall, ndcg, map, mrr, hit_rate, coverage, novelty,
    diversity and cold_users, and rmse and mae if it predicts ratings."""

    intervals: Mapping[str, Interval]
    """For the measures of accuracy, RMSE and MAE."""
    truth: Truth
    n: int
    seed: int
    lists: Lists | None
    popular: Scores | None
    """How `Popular` did on the same users."""

    def versus(self, other: "Evaluation | None" = None, measure: str = "ndcg") -> Difference:
        """The paired difference from another evaluation on the same split; by default from `Popular`."""
        check_choice("measure", measure, ACCURACY)
        theirs = self.popular if other is None else other
        if theirs is None or not self.per_user or not theirs.per_user:
            raise InputError("Only lists can be compared, and this evaluation was made with lists=False.")
        if other is not None and not self._is_comparable(other):
            raise InputError("A paired comparison needs the same test data, the same like and the same n.")
        return paired(self.per_user[measure], theirs.per_user[measure], self.seed)

    @cached_property
    def versus_popular(self) -> Difference:
        """The gain in nDCG over `Popular`."""
        return self.versus()

    @property
    def verdict(self) -> str:
        """Against `Popular` by nDCG: "better", "worse" or "too close to call"."""
        return self.versus_popular.verdict

    def _is_comparable(self, other: "Evaluation") -> bool:
        return (self.n, self.truth.like, self.truth.test) == (other.n, other.truth.like, other.truth.test)


@dataclass(frozen=True, eq=False)
class Comparison(Mapping[str, Evaluation]):
    """Each model's `Evaluation` on one split, by name, best first."""

    evaluations: Mapping[str, Evaluation]
    truth: Truth
    n: int
    baseline: str | None
    """The name of the `Popular` that the others are held against."""

    def __getitem__(self, name: str) -> Evaluation:
        return self.evaluations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.evaluations)

    def __len__(self) -> int:
        return len(self.evaluations)

    def __repr__(self) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    @property
    def measures(self) -> list[str]:
        """The measures that any model has. The share of cold users is the same for all, so is not one."""
        found = dict.fromkeys(measure for evaluation in self.values() for measure in evaluation)
        return [measure for measure in found if measure != "cold_users"]

    def verdict(self, name: str) -> str:
        return "baseline" if name == self.baseline else self[name].verdict

    def cells(self, measures: list[str] | None = None) -> list[list[str]]:
        """The table as text for people, with its header. nDCG comes with its interval."""
        columns = {"model": list(self)}
        for measure in measures or self.measures:
            figures = [one.get(measure) for one in self.values()]
            digits = 2 if measure == "novelty" else 4
            texts = [
                "" if figure is None or figure != figure else f"{figure:.{digits}f}" for figure in figures
            ]
            columns[LABELS.get(measure, measure)] = texts
            if measure == "ndcg":
                columns["95% interval"] = [
                    "{:.4f}-{:.4f}".format(*one.intervals[measure]) for one in self.values()
                ]
                columns["vs popular"] = [self.verdict(name) for name in self]
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def describe(self) -> str:
        """A sentence or two on what was measured."""
        truth = self.truth
        sizes = f"Trained on {truth.train.n_ratings:,} ratings and tested on {truth.test.n_ratings:,}."
        cold = f"{next(iter(self.values()))['cold_users']:.1%} of the users are cold (no training ratings)."
        if self.baseline is None:
            return f"{sizes} {cold}"
        hit = "test item" if truth.like is None else f"test item rated {truth.like:g} or more"
        return f"{sizes} Top {self.n} lists of the {len(truth.user_ids):,} users who have a {hit}. {cold}"

    def to_arrow(self) -> Any:
        """A row for each model: its measures, the ends of their intervals, and the verdict."""
        import pyarrow as pa

        columns: dict[str, list[Any]] = {"model": list(self)}
        for measure in [*self.measures, "cold_users"]:
            figures = [one.get(measure) for one in self.values()]
            columns[measure] = [figure if figure == figure else None for figure in figures]
            if any(intervals := [one.intervals.get(measure) for one in self.values()]):
                columns[f"{measure}_low"] = [ends and ends.low for ends in intervals]
                columns[f"{measure}_high"] = [ends and ends.high for ends in intervals]
        if self.baseline is not None:
            columns["versus_popular"] = [self.verdict(name) for name in self]
        return pa.table(columns)

    def save_report(self, path: str | os.PathLike[str], item_info: Any = None) -> None:
        """Write one self-contained HTML page with plots and sample lists. `item_info` gives the titles."""
        from nearkin.evaluation.report.page import page
        from nearkin.storage.atomic import replacing

        text = page(self, features_from(item_info))
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
