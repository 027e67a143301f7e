"""The report's plots, each as SVG text. A model is drawn as its number in the ranking."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from nearkin.core.errors import import_extra
from nearkin.evaluation.lookup import items_per_user
from nearkin.evaluation.results import Evaluation

# Each is dark enough for a white number. The baseline is grey.
COLORS = ("#0072b2", "#c2500a", "#00805d", "#a8508a", "#8a6d00", "#5b4bb5", "#b3202c", "#1c1c1c", "#007c91")
GREY = "#707070"
ACTIVITY_GROUPS = 5
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nearkin",
    "text.usetex": False,
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
}

Models = Sequence[tuple[Evaluation, str]]
"""Each model's evaluation and color, best first."""


def colors_of(names: Iterable[str], baseline: str | None) -> dict[str, str]:
    """A color for each model."""
    colors = cycle(COLORS)
    return {name: GREY if name == baseline else next(colors) for name in names}


def plots(evaluations: Mapping[str, Evaluation], colors: Mapping[str, str]) -> dict[str, str]:
    """Each plot under its caption."""
    models = [(one, colors[name]) for name, one in evaluations.items()]
    drawings = {"Accuracy against coverage": _coverage, "Accuracy by user activity": _activity}
    with import_extra("matplotlib", "report").rc_context(_STYLE):
        return {caption: _svg(draw, models) for caption, draw in drawings.items()}


def _svg(draw: Callable[[Any, Models], None], models: Models) -> str:
    figure = import_extra("matplotlib.figure", "report").Figure((4.6, 3.6), layout="constrained")
    axes = figure.subplots()
    draw(axes, models)
    axes.set_ylabel(f"nDCG@{models[0][0].n}")
    axes.margins(0.08)
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + text.getvalue().partition("<svg")[2]


def _mark(axes: Any, x: float, y: float, number: int, color: str) -> None:
    """A model's number in a disc. Better models lie on top."""
    disc = {"boxstyle": "circle,pad=0.2", "facecolor": color, "edgecolor": "white"}
    axes.plot(x, y, linestyle="")
    axes.text(x, y, number, color="white", ha="center", va="center", size=9, bbox=disc, zorder=3 + 1 / number)


def _coverage(axes: Any, models: Models) -> None:
    for number, (one, color) in enumerate(models, 1):
        _mark(axes, 100 * one["coverage"], one["ndcg"], number, color)
    axes.set_xlabel("coverage, %")


def _activity(axes: Any, models: Models) -> None:
    """Cold users are a group of their own; the rest are cut into groups of about equal size."""
    best = models[0][0]
    sizes = items_per_user(best.truth.train, best.totals["ndcg"].user_ids)
    shares = np.arange(ACTIVITY_GROUPS) / ACTIVITY_GROUPS
    starts = np.quantile(sizes[sizes > 0], shares, method="lower") if sizes.any() else np.ones(1)
    group_of = np.searchsorted(starts, sizes, side="right")
    groups = [group_of == group for group in np.unique(group_of)]
    for number, (one, color) in enumerate(models, 1):
        ndcg = one.totals["ndcg"]
        means = [ndcg.totals[group].sum() / ndcg.counts[group].sum() for group in groups]
        axes.plot(means, color=color, marker=".")
        # Each number sits at another group, so that lines that run together can be told apart.
        at = -number % len(groups)
        _mark(axes, at, means[at], number, color)
    spans = ["-".join(map(str, sorted({sizes[group].min(), sizes[group].max()}))) for group in groups]
    labels = [f"{span}\n({group.sum():,})" for span, group in zip(spans, groups, strict=True)]
    axes.set_xticks(range(len(groups)), labels, fontsize=9)
    axes.set_xlabel("items in training (users)")
