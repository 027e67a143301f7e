"""Text as counts of its words or of its character n-grams."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_texts
from nearkin.core.errors import InputError, check_count
from nearkin.core.ids import Id, Ids, encode
from nearkin.data.entries import assemble
from nearkin.data.normalize import rarity, unit_length
from nearkin.data.ratings import Ratings
from nearkin.features.titles import folded
from nearkin.reading.arrow import ArrowColumn, numpy_of, rows_where, spelling
from nearkin.reading.id_columns import encode_column
from nearkin.reading.python_data import is_series

Texts = Iterable[str] | Mapping[Id, str]

LONGEST_GRAM = 32


def ngrams(texts: Texts, n: int = 3, corpus: Texts | None = None) -> Ratings:
    """Turn each text into a vector of its runs of characters, for matching names by cosine.

    The vector is the runs' TF-IDF, of unit length. Case, accents and punctuation do not count.

    Parameters
    ----------
    texts : mapping, Series or iterable of str
        ``{id: text}``, a pandas Series under its index, or texts that are their own ids.
    n : int
        How many characters a run has.
    corpus : optional
        The texts in which a run's rarity is counted; by default `texts`. To match one list against another,
        give both the same corpus: then equal names score exactly alike.

    Returns
    -------
    Ratings
        A row for each id. A blank text has an empty row, and matches nothing.

    Examples
    --------
    >>> names = nk.ngrams(["Acme Corp", "ACME corp.", "Zenith"])
    >>> nk.top_matches(names, "Acme Corp", n=1)[0].id
    'ACME corp.'
    """
    if check_count("n", n) > LONGEST_GRAM:
        raise InputError(f"n must be at most {LONGEST_GRAM}, not {n}.")
    counts = _count_grams(texts, n)
    known = counts if corpus is None or corpus is texts else _count_grams(corpus, n)
    holders = np.append(known.matrix.column_sizes, 0)[known.item_ids.positions(counts.item_ids)]
    weights = rarity(holders, known.n_users)
    return unit_length(counts.with_values(counts.matrix.values * weights[counts.matrix.indices]))


def words(texts: ArrowColumn) -> ArrowColumn:
    """Split each text into a list of words. In scripts written without spaces, a character is a word."""
    spaced = pc.replace_substring_regex(folded(texts), r"([\p{Han}\p{Hiragana}\p{Katakana}])", r" \1 ")
    return pc.ascii_split_whitespace(spaced)


def count_terms(ids: Ids, rows: Array, terms: ArrowColumn) -> Ratings:
    """Count how often each row holds each term. Blank terms do not count."""
    term_ids, columns = encode_column(terms)
    held = columns >= 0
    parts = assemble((ids, rows[held]), (term_ids, columns[held]), duplicates="sum")
    return Ratings.from_parts(parts._replace(has_values=True, n_repeats=0), check=False)


def _by_id(texts: Any) -> Mapping[Id, object]:
    """Give each text its id: a mapping's key, a Series' label, or else the text itself."""
    if is_series(texts):
        if not texts.index.is_unique:
            raise InputError(f"The Series has the label {texts.index[texts.index.duplicated()][0]!r} twice.")
        return dict(texts.items())
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputError(f"Give a list of texts or {{id: text}}, not {texts!r:.60}.")
    return texts if isinstance(texts, Mapping) else {text: text for text in map(spelling, texts) if text}


def _count_grams(texts: Texts, n: int) -> Ratings:
    named = _by_id(texts)
    ids, positions = encode(named)
    plain = folded(arrow_texts([spelling(text) for text in named.values()]))
    filled = numpy_of(pc.binary_length(plain)) > 0
    if not filled.any():
        return count_terms(ids, positions[:0], plain[:0])
    # A space at each end lets a run say that it starts or ends a word.
    padded = pc.utf8_rpad(pc.replace_substring_regex(rows_where(plain, filled), "(.+)", r" \1 "), n)
    _, offsets, content = padded.buffers()
    size = np.frombuffer(offsets, np.int64)[len(padded)]
    starts = np.append(np.flatnonzero(np.frombuffer(content, np.uint8, size) & 0xC0 != 0x80), size)
    owners = np.repeat(np.arange(len(padded)), numpy_of(pc.utf8_length(padded)))
    rows, grams = [], []
    for phase in range(n):  # runs that start n apart lie end to end, so Arrow reads them in place
        cuts = starts[phase::n].copy()
        runs = pa.Array.from_buffers(pa.large_string(), len(cuts) - 1, [None, pa.py_buffer(cuts), content])
        first = owners[phase::n][: len(runs)]
        in_one_text = first == owners[phase + n - 1 :: n]
        rows.append(first[in_one_text])
        grams.append(rows_where(runs, in_one_text))
    return count_terms(ids, positions[filled][np.concatenate(rows)], pa.concat_arrays(grams))
