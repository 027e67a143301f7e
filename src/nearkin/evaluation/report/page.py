"""A comparison as one HTML page that needs no other file, no script and no network."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from nearkin.evaluation.report.plots import plots
from nearkin.evaluation.results import Comparison
from nearkin.features.table import Features

SAMPLE_USERS = 3
LONGEST_SAMPLE = 10

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>nearkin: evaluation</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; } h3 { margin: 1.5rem 0 .5rem; } h4 { margin: 0; }
.note { color: #555; max-width: 52rem; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: .35rem .6rem; text-align: right; border-bottom: 1px solid #ddd; }
tr > :first-child { text-align: left; padding-left: 0; }
.plots, .lists { display: grid; gap: 1.5rem; overflow-wrap: anywhere; }
.plots { grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); }
.lists { grid-template-columns: repeat(auto-fit, minmax(14rem, 1fr)); font-size: 14px; }
figure { margin: 0; } figcaption { font-weight: 600; } svg { width: 100%; height: auto; }
ol, ul { margin: .25rem 0; padding-left: 1.75rem; } mark { background: #cdeedd; }
</style>
<h1>Evaluation</h1>
"""
_HOW_TO_READ = """<p class="note">Higher is better, except for RMSE and MAE. Intervals come from resampling
the users. A model is called better or worse than popular only if the 95% interval of its gain in nDCG, user
by user, leaves out zero. Coverage is the share of items ever listed, novelty how obscure they are in bits,
and diversity how little the items of one list share their audience.</p>"""


def page(comparison: Comparison, item_info: Features | None) -> str:
    header, *rows = comparison.cells()
    body = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
    parts = [
        _HEAD,
        _each("p", [comparison.describe()]),
        f'<div class="wide"><table><tr>{_each("th", header)}</tr>{body}</table></div>',
    ]
    if comparison.baseline is not None:
        figures = "".join(
            f"<figure>{_each('figcaption', [caption])}{svg}</figure>"
            for caption, svg in plots(comparison).items()
        )
        parts += [
            _HOW_TO_READ,
            f'<h2>Plots</h2><div class="plots">{figures}</div>',
            '<h2>Sample lists</h2><p class="note">Users from light to heavy, picked by their number of '
            "ratings and not by their results. A <mark>✓ marked</mark> item is a hit.</p>",
            *(_sample(comparison, row, item_info) for row in _sample_rows(comparison)),
        ]
    return "\n".join([*parts, "</html>\n"])


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _sample_rows(comparison: Comparison) -> list[int]:
    sizes = comparison.truth.history_sizes(comparison.truth.user_ids)
    order = np.argsort(sizes, kind="stable")
    order = order[sizes[order] > 0] if sizes.any() else order
    places = (np.arange(SAMPLE_USERS) + 0.5) * len(order) / SAMPLE_USERS
    return list(dict.fromkeys(order[places.astype(int)].tolist()))


def _sample(comparison: Comparison, row: int, item_info: Features | None) -> str:
    """One user's favorites in training, and what each model listed."""
    truth = comparison.truth
    user, relevant = truth.user_ids[row], truth.relevant.row(row)[0]
    history = truth.train.get(user, {})

    def column(heading: str, tag: str, items: list[Any]) -> str:
        items = items[:LONGEST_SAMPLE]
        titles = item_info.titles(items) if item_info is not None else [None] * len(items)
        texts = [escape(title or str(item)) for item, title in zip(items, titles, strict=True)]
        are_hits = np.isin(truth.test.item_ids.positions(items), relevant)
        lines = "".join(
            f"<li><mark>✓ {text}</mark></li>" if is_hit else f"<li>{text}</li>"
            for text, is_hit in zip(texts, are_hits, strict=True)
        )
        return f"<div>{_each('h4', [heading])}<{tag}>{lines}</{tag}></div>"

    favorites = sorted(history, key=history.__getitem__, reverse=True)
    columns = [column("Rated highest" if truth.train.has_values else "History", "ul", favorites)]
    columns += [column(name, "ol", one.lists.of(row)) for name, one in comparison.items() if one.lists]
    heading = f"User {user}: {len(history):,} in training, {len(relevant):,} to find"
    return f'{_each("h3", [heading])}<div class="lists">{"".join(columns)}</div>'
