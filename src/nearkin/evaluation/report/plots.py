"""The report's plots, each as SVG text."""

import io
import warnings
from typing import Any

import numpy as np

from nearkin.core.errors import import_extra
from nearkin.evaluation.results import Comparison

# Okabe and Ito's colors, which stay apart for color-blind readers. The baseline is grey.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#777777"
MARKERS = "osD^vPX*"
ACTIVITY_GROUPS = 5
_LONGEST_LABEL = 32
# Text stays text, for the browser to draw in any script, and a $ in a name starts no formula.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nearkin",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}


def plots(comparison: Comparison) -> dict[str, str]:
    """Each plot under its caption."""
    matplotlib = import_extra("matplotlib", "report")
    drawings = {
        "Accuracy, with 95% intervals": _accuracy,
        "Accuracy against coverage": _coverage,
        "Accuracy by user activity": _activity,
    }
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return {caption: _svg(draw, comparison) for caption, draw in drawings.items()}


def _svg(draw: Any, comparison: Comparison) -> str:
    figure = import_extra("matplotlib.figure", "report").Figure((4.6, 3.6), layout="constrained")
    draw(figure.subplots(), comparison)
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + text.getvalue().partition("<svg")[2]


def _looks(comparison: Comparison) -> dict[str, dict[str, str]]:
    return {
        name: {
            "color": GREY if name == comparison.baseline else COLORS[at % len(COLORS)],
            "marker": MARKERS[at % len(MARKERS)],
        }
        for at, name in enumerate(comparison)
    }


def _labels(comparison: Comparison) -> list[str]:
    return [name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…" for name in comparison]


def _finish(axes: Any, comparison: Comparison, across: str) -> None:
    axes.set(xlabel=across, ylabel=f"nDCG@{comparison.n}", ylim=(0, axes.get_ylim()[1] * 1.05))
    labels = _labels(comparison)
    columns = max(1, min(3, 45 // max(map(len, labels))))
    axes.figure.legend(axes.lines, labels, loc="outside upper center", ncols=columns, fontsize=9)


def _accuracy(axes: Any, comparison: Comparison) -> None:
    for at, (name, look) in enumerate(_looks(comparison).items()):
        axes.plot(comparison[name].intervals["ndcg"], [at, at], color=look["color"], linewidth=2)
        axes.plot(comparison[name]["ndcg"], at, **look)
    axes.set_yticks(range(len(comparison)), _labels(comparison))
    axes.set(xlabel=f"nDCG@{comparison.n}", xlim=(0, None), ylim=(len(comparison) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=5)


def _coverage(axes: Any, comparison: Comparison) -> None:
    for name, look in _looks(comparison).items():
        point = 100 * comparison[name]["coverage"], comparison[name]["ndcg"]
        axes.plot(*point, linestyle="", markersize=8, clip_on=False, **look)
    axes.set_xlim(0, None)
    _finish(axes, comparison, "coverage, %")


def _activity(axes: Any, comparison: Comparison) -> None:
    """Cold users are a group of their own; the rest are cut into groups of about equal size."""
    sizes = comparison.truth.history_sizes(comparison.truth.user_ids)
    shares = np.arange(ACTIVITY_GROUPS) / ACTIVITY_GROUPS
    starts = np.quantile(sizes[sizes > 0], shares, method="lower") if sizes.any() else np.ones(1)
    group_of = np.searchsorted(starts, sizes, side="right")
    groups = [group_of == group for group in np.unique(group_of)]
    for name, look in _looks(comparison).items():
        axes.plot([comparison[name].per_user["ndcg"][group].mean() for group in groups], **look)
    spans = ["-".join(map(str, sorted({sizes[group].min(), sizes[group].max()}))) for group in groups]
    labels = [f"{span}\n({group.sum():,})" for span, group in zip(spans, groups, strict=True)]
    axes.set_xticks(range(len(groups)), labels, fontsize=8)
    _finish(axes, comparison, "training ratings (users)")
