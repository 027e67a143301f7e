"""`Comparison`: several models on the same split, with the winner and how clearly it wins."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nearkin.core.display import html_table
from nearkin.core.terminal_text import printable
from nearkin.data.results import Tabular
from nearkin.evaluation import describing
from nearkin.evaluation.intervals import Difference
from nearkin.evaluation.measures import Measure, label_of
from nearkin.evaluation.report.page import page
from nearkin.evaluation.results import Evaluation, spelled
from nearkin.features.table import FeaturesLike
from nearkin.recommenders.recommender import features_from
from nearkin.storage.atomic import replacing

if TYPE_CHECKING:
    import pyarrow as pa

_LONG_NAME = 24


@dataclass(frozen=True, eq=False)
class Comparison(Mapping[str, Evaluation], Tabular):
    """A read-only mapping from each model's name to its `Evaluation`, best first.

    Attributes
    ----------
    evaluations : mapping of str to Evaluation
        The same, as a plain mapping.
    baseline : str or None
        The row of the better of `Popular` and `Trending`. None where no lists were judged.
    folds : tuple of Comparison
        After `pool`, the comparison on each split.
    """

    evaluations: Mapping[str, Evaluation]
    baseline_rows: Mapping[str, str]
    """The name of each baseline's row. It is another where the caller uses the name for their own model."""
    folds: tuple["Comparison", ...] = ()

    def __post_init__(self) -> None:
        sign = 1 if self.measure == "rmse" else -1
        # A model that only equals a baseline comes after it.
        names = dict.fromkeys([*self.baseline_rows.values(), *self.evaluations])
        ranked = sorted(names, key=lambda name: sign * self[name][self.measure])
        object.__setattr__(self, "evaluations", {name: self[name] for name in ranked})

    def __getitem__(self, name: str) -> Evaluation:
        return self.evaluations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.evaluations)

    def __len__(self) -> int:
        return len(self.evaluations)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        headline, *details = self.summary()
        ranking, *others = self.tables()
        facts = [sentence.split(": ", 1) for sentence in details]
        tables = [("Ranking", ranking), *(("", table) for table in others)]
        parts = (html_table(caption, names, rows, len(rows)) for caption, (names, *rows) in tables)
        return html_table(headline, [], facts) + "".join(parts)

    @property
    def measure(self) -> Measure:
        """What the models are ranked by: nDCG, or RMSE where no lists were judged."""
        return "ndcg" if self.baseline_rows else "rmse"

    @property
    def winner(self) -> str:
        """The name of the best model. `lead` tells whether it is clearly the best."""
        return next(iter(self))

    @property
    def runner_up(self) -> str | None:
        """The name of the second best, if there is one."""
        return list(self)[1] if len(self) > 1 else None

    @property
    def lead(self) -> Difference | None:
        """The winner's paired difference from the runner-up, if there is one."""
        return (
            None if self.runner_up is None else self[self.winner].versus(self[self.runner_up], self.measure)
        )

    @property
    def baseline(self) -> str | None:
        """The name of the better baseline."""
        return self.baseline_rows.get(self[self.winner].baseline or "")

    def verdict(self, name: str) -> str:
        """Say how a model does against the better baseline.

        Parameters
        ----------
        name : str
            The model's name in this comparison.

        Returns
        -------
        str
            "better", "worse", "too close to call", or "baseline" for the baseline itself.
        """
        return "baseline" if name == self.baseline else self[name].verdict

    def summary(self, data_name: str | None = None) -> list[str]:
        """Return sentences on the winner, its gains, the split, the data and the cold users.

        Parameters
        ----------
        data_name : str, optional
            What to call the data, such as the name of its file.
        """
        best = self[self.winner]
        lines = [self._headline()]
        if self.lead is not None:
            role = "runner-up and baseline" if self.runner_up == self.baseline else "runner-up"
            lines.append(f"Against the {role}, {self.runner_up}: {spelled(self.lead)}.")
        if self.baseline not in (None, self.winner, self.runner_up):
            lines.append(f"Against the baseline, {self.baseline}: {spelled(best.versus_baseline)}.")
        lines += [
            describing.split_sentence(best.truths, self.baseline is not None),
            describing.data_sentence(best.truths, data_name),
        ]
        if self.baseline is not None:
            lines.append(describing.hits_sentence(best.truths, best.n, len(best.totals["ndcg"].user_ids)))
        return [*lines, describing.cold_sentence(best.truth, best["cold_users"])]

    def tables(self) -> list[list[list[str]]]:
        """Return tables of text, each with its header: the ranking, the other measures, and any folds."""
        main, label = self.measure, label_of(self.measure)
        ranking = {
            label: [one.text_of(main) for one in self.values()],
            "95% interval": [one.interval_text(main) for one in self.values()],
            **{f"vs {name}": verdicts for name, verdicts in self._verdicts().items()},
        }
        others = {
            label_of(measure): [one.text_of(measure) for one in self.values()]
            for measure in self._measures()
            if measure not in (main, "cold_users")
        }
        folds = {
            f"{label}, fold {number}": [fold[name].text_of(main) for name in self]
            for number, fold in enumerate(self.folds, 1)
        }
        return [
            [["model", *columns], *map(list, zip(self, *columns.values(), strict=True))]
            for columns in (ranking, others, folds)
            if columns
        ]

    def to_text(self, data_name: str | None = None) -> str:
        """Return the summary and the tables as plain text.

        Parameters
        ----------
        data_name : str, optional
            As in `summary`.
        """
        tables = ["\n".join(_aligned(rows)) for rows in self.tables()]
        return "\n\n".join(["\n".join(map(printable, self.summary(data_name))), *tables])

    def to_arrow(self) -> "pa.Table":
        """Return an Arrow table with a row for each model: its measures, intervals and verdicts."""
        import pyarrow as pa

        columns: dict[str, list[Any]] = {"model": list(self)}
        for measure in self._measures():
            figures = [one.get(measure) for one in self.values()]
            columns[measure] = [figure if figure == figure else None for figure in figures]
            if any(intervals := [one.intervals.get(measure) for one in self.values()]):
                columns[f"{measure}_low"] = [ends and ends.low for ends in intervals]
                columns[f"{measure}_high"] = [ends and ends.high for ends in intervals]
        return pa.table(columns | {f"versus_{name}": verdicts for name, verdicts in self._verdicts().items()})

    def save_report(
        self,
        path: str | os.PathLike[str],
        item_info: "FeaturesLike | None" = None,
        *,
        data_name: str | None = None,
    ) -> None:
        """Write one HTML page that needs no other file: the summary, the measures, plots and sample lists.

        Parameters
        ----------
        path : str or path
            Where to write it.
        item_info : Features, a table or its file, optional
            The titles for the sample lists. By default, those that came with the data.
        data_name : str, optional
            What to call the data, such as the name of its file.
        """
        titles = features_from(item_info) or self[self.winner].truth.test.titles
        text = page(self.summary(data_name), self.tables(), self.evaluations, self.baseline, titles)
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")

    def _headline(self) -> str:
        best = self[self.winner]
        cut = "" if self.baseline is None else f"@{best.n}"
        figure = f"{label_of(self.measure)}{cut} {best.text_of(self.measure)}"
        name = f"{self.winner}, the baseline," if self.winner == self.baseline else self.winner
        tied = [
            other
            for other, verdict in zip(self, self._verdicts()["best"], strict=True)
            if verdict.startswith("too")
        ]
        if not tied:
            return f"Winner: {name.rstrip(',')}, with {figure}."
        others = tied[0] if len(tied) == 1 else f"{tied[0]} and {len(tied) - 1} more"
        return f"No clear winner: {name} leads with {figure}, but cannot be told apart from {others}."

    def _measures(self) -> list[str]:
        found = dict.fromkeys(measure for evaluation in self.values() for measure in evaluation)
        return sorted(found, key=lambda measure: measure == "cold_users")

    def _verdicts(self) -> dict[str, list[str]]:
        """How each model does against the best one, and against the baseline."""
        best = self[self.winner]
        verdicts = {
            "best": [
                "best" if one is best else one.versus(best, self.measure).verdict for one in self.values()
            ]
        }
        return verdicts if self.baseline is None else verdicts | {"baseline": list(map(self.verdict, self))}


def _aligned(rows: list[list[str]]) -> list[str]:
    """Lines with the cells in columns. Long names go last, where they push no figure off the screen."""
    rows = [list(map(printable, row)) for row in rows]
    if max(len(row[0]) for row in rows) > _LONG_NAME:
        rows = [[*row[1:], row[0]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
