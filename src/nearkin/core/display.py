"""Small HTML tables, for the way that objects show in a notebook. All text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

MOST_ROWS = 20


def html_table(caption: str, names: Sequence[str], rows: Iterable[Sequence[object]], n_rows: int = 0) -> str:
    """A table of the first `MOST_ROWS` rows. Where `n_rows` is more than those, a last line says so."""
    shown = list(islice(rows, MOST_ROWS))
    head = "".join(f'<th style="text-align:left">{_text(name)}</th>' for name in names)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in shown)
    more = f"<p>and {n_rows - len(shown):,} more</p>" if n_rows > len(shown) else ""
    return (
        # Jupyter would take the text between two dollar signs for a formula.
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{_text(caption)}</strong></p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}</div>"
    )


def _cell(value: object) -> str:
    side = "right" if isinstance(value, int | float) else "left"
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else value
    return f'<td style="text-align:{side}">{_text(text)}</td>'


def _text(value: object) -> str:
    return escape(str(value))
