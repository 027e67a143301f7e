"""A comparison as one HTML page that needs no other file, no script and no network."""

import re
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np

from nearkin.evaluation.report.plots import colors_of, plots
from nearkin.evaluation.results import Evaluation
from nearkin.evaluation.truth import Truth
from nearkin.features.table import Features

SAMPLE_USERS = 3
LONGEST_SAMPLE = 10

Table = list[list[str]]

_CELL = '<td data-name="{}">{}</td>'

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>nearkin: evaluation</title>"""
_ON_VERDICTS = """<p class="note">The black line is a 95% interval, from resampling the users. Two such lines
can overlap although one model wins for nearly every user, so a verdict compares the two user by user.</p>"""
_ON_MEASURES = """<p class="note">Higher is better, except for RMSE and MAE. Coverage is the share of items
ever listed, novelty how obscure they are in bits, and diversity how little the items of one list share their
audience.</p>"""
_ON_SAMPLES = """<p class="note">Users from light to heavy, picked by the length of their history and not by
their results. A <mark>✓ marked</mark> item is a hit.</p>"""


def page(
    summary: list[str],
    tables: list[Table],
    evaluations: Mapping[str, Evaluation],
    baseline: str | None,
    titles: Features | None,
) -> str:
    """The whole page. `summary` and `tables` are the comparison's, and `evaluations` are best first."""
    colors = colors_of(evaluations, baseline)
    # Plots have no room for long names, so each model has a number and a color.
    names = {
        name: f'<b class="number" style="background: {colors[name]}">{number}</b> {_text(name)}'
        for number, name in enumerate(evaluations, 1)
    }
    parts = [
        _HEAD,
        f"<style>\n{files(__package__).joinpath('page.css').read_text(encoding='utf-8')}</style>",
        _each("h1", summary[:1]),
        f'<ul class="summary">{"".join(map(_summary_line, summary[1:]))}</ul>',
        _ranking(tables[0], evaluations, "rmse" if baseline is None else "ndcg", names, colors),
        _ON_VERDICTS,
        "<h2>Other measures</h2>",
        *(_table(table, names) for table in tables[1:]),
        _ON_MEASURES,
    ]
    if baseline is not None:
        figures = "".join(
            f"<figure>{_each('figcaption', [caption])}{svg}</figure>"
            for caption, svg in plots(evaluations, colors).items()
        )
        truth = evaluations[baseline].truth
        parts += [
            f'<h2>Plots</h2><div class="plots">{figures}</div>',
            f'<ul class="legend">{"".join(f"<li>{name}</li>" for name in names.values())}</ul>',
            f"<h2>Sample lists</h2>{_ON_SAMPLES}",
            *(_sample(truth, case, evaluations, names, titles) for case in _sample_cases(truth)),
        ]
    return "\n".join([*parts, "</html>\n"])


def _text(text: str) -> str:
    """Escaped text, in which a line may break between the settings of a model."""
    return re.sub(r"[,:+](?=[A-Za-z])", r"\g<0><wbr>", escape(text))


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{_text(text)}</{tag}>" for text in texts)


def _summary_line(sentence: str) -> str:
    topic, _, rest = sentence.partition(": ")
    return f"<li>{_each('b', [topic])}: {escape(rest)}</li>"


def _ranking(
    table: Table,
    evaluations: Mapping[str, Evaluation],
    measure: str,
    names: Mapping[str, str],
    colors: Mapping[str, str],
) -> str:
    """A bar for each model, with its figure and its verdicts."""
    header, *rows = table
    full = max(one.intervals[measure].high for one in evaluations.values()) or 1
    lines = []
    for name, figure, _, *verdicts in rows:
        (low, high), value = evaluations[name].intervals[measure], evaluations[name][measure]
        said = [
            f"the {verdict}" if title == f"vs {verdict}" else f"{title}: {verdict}"
            for title, verdict in zip(header[3:], verdicts, strict=True)
        ]
        lines.append(
            f'<li><div>{names[name]}</div><div class="bar">'
            f'<span style="width: {value / full:.1%}; background: {colors[name]}"></span>'
            f'<hr style="left: {low / full:.1%}; width: {(high - low) / full:.1%}"></div>'
            f"<div>{_each('b', [figure])} {_each('small', [' · '.join(said)])}</div></li>"
        )
    return f'{_each("h2", [f"Ranking by {header[1]}"])}<ol class="ranking">{"".join(lines)}</ol>'


def _table(table: Table, names: Mapping[str, str]) -> str:
    """Each cell carries its column's name, which a narrow screen shows in place of the header."""
    header, *rows = table
    lines = [f"<thead><tr>{_each('th', header)}</tr></thead>"]
    for name, *texts in rows:
        cells = zip(map(escape, header[1:]), map(escape, texts), strict=True)
        lines.append(f"<tr><th>{names[name]}</th>{''.join(_CELL.format(*cell) for cell in cells)}</tr>")
    return f"<table>{''.join(lines)}</table>"


def _sample_cases(truth: Truth) -> list[int]:
    sizes = truth.history_sizes
    order = np.argsort(sizes, kind="stable")
    order = order[sizes[order] > 0] if sizes.any() else order
    places = (np.arange(SAMPLE_USERS) + 0.5) * len(order) / SAMPLE_USERS
    return list(dict.fromkeys(order[places.astype(int)].tolist()))


def _sample(
    truth: Truth,
    case: int,
    evaluations: Mapping[str, Evaluation],
    names: Mapping[str, str],
    titles: Features | None,
) -> str:
    """What one user had, and what each model listed."""
    user, test = truth.user_ids[truth.case_users[case]], truth.test
    relevant, trained = truth.cases.relevant.row(case)[0], truth.train.get(user, {})
    told = test.item_ids.at(test.log.items[truth.cases.told(np.array([case]))[1]])

    def column(heading: str, tag: str, items: list[Any], marks: bool = True) -> str:
        items = items[:LONGEST_SAMPLE]
        found = titles.titles(items) if titles is not None else [None] * len(items)
        texts = [escape(title or str(item)) for item, title in zip(items, found, strict=True)]
        are_hits = np.isin(test.item_ids.positions(items), relevant) & marks
        lines = "".join(
            f"<li><mark>✓ {text}</mark></li>" if is_hit else f"<li>{text}</li>"
            for text, is_hit in zip(texts, are_hits, strict=True)
        )
        return f"<div><h4>{heading}</h4><{tag}>{lines}</{tag}></div>" if items else ""

    favorites = sorted(trained, key=trained.__getitem__, reverse=True)
    columns = [
        column("Favorites" if truth.train.has_values else "History", "ul", favorites, marks=False),
        column("Just before", "ul", told[::-1], marks=False),
        *(column(names[name], "ol", one.lists.of(case)) for name, one in evaluations.items() if one.lists),
    ]
    heading = f"User {user}: {len(trained) + len(told):,} in the history, {len(relevant):,} to find"
    return f'<details open>{_each("summary", [heading])}<div class="lists">{"".join(columns)}</div></details>'
