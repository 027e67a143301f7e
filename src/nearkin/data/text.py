"""Text as counts of its words or of its character n-grams."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_texts
from nearkin.core.errors import InputError, check_count
from nearkin.core.ids import Ids, encode
from nearkin.data.entries import assemble
from nearkin.data.normalize import rarity, unit_length
from nearkin.data.ratings import Ratings
from nearkin.reading.arrow import numpy_of, rows_where, spelling
from nearkin.reading.id_columns import encode_column

Texts = Iterable[str] | Mapping[Any, str]

LONGEST_GRAM = 32


def ngrams(texts: Texts, n: int = 3, corpus: Texts | None = None) -> Ratings:
    """Each text as the TF-IDF of its runs of `n` characters, of unit length: for matching names by cosine.

    `texts` is {id: text}, or texts that are their own ids. Case, accents and punctuation do not count.
    A run's rarity is counted in `corpus`, by default the texts themselves. To match one list `against=`
    another, give both the same corpus: then equal names score exactly alike.
    """
    if check_count("n", n) > LONGEST_GRAM:
        raise InputError(f"n must be at most {LONGEST_GRAM}, not {n}.")
    counts = _count_grams(texts, n)
    known = counts if corpus is None or corpus is texts else _count_grams(corpus, n)
    holders = np.append(known.matrix.column_sizes, 0)[known.item_ids.positions(counts.item_ids)]
    weights = rarity(holders, known.n_users)
    return unit_length(counts.with_values(counts.matrix.values * weights[counts.matrix.indices]))


def words(texts: Any) -> Any:
    """The words of each Arrow text, as a list. In scripts written without spaces, a character is a word."""
    spaced = pc.replace_substring_regex(_folded(texts), r"([\p{Han}\p{Hiragana}\p{Katakana}])", r" \1 ")
    return pc.ascii_split_whitespace(spaced)


def members(lists: Any) -> tuple[Array, Any]:
    """For each member of some Arrow lists, the row that it is in; and the members."""
    sizes = numpy_of(pc.list_value_length(lists))
    return np.repeat(np.arange(len(sizes)), sizes), pc.list_flatten(lists)


def count_terms(ids: Ids, rows: Array, terms: Any) -> Ratings:
    """How often each row holds each term. Blank terms do not count."""
    term_ids, columns = encode_column(terms)
    held = columns >= 0
    parts = assemble((ids, rows[held]), (term_ids, columns[held]), duplicates="sum")
    return Ratings.from_parts(parts._replace(has_values=True, n_repeats=0), check=False)


def _folded(texts: Any) -> Any:
    """Lower case, with no accents or apostrophes, and one space for each run of other punctuation."""
    lower = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    bare = pc.replace_substring_regex(lower, r"[\x{300}-\x{36f}'\x{2019}]+", "")
    spaced = pc.replace_substring_regex(pc.utf8_normalize(bare, "NFC"), r"[^\pL\pN\pM]+", " ")
    return pc.ascii_trim_whitespace(spaced)


def _count_grams(texts: Texts, n: int) -> Ratings:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputError(f"Give a list of texts or {{id: text}}, not {texts!r:.60}.")
    named = texts if isinstance(texts, Mapping) else {text: text for text in map(spelling, texts)}
    ids, positions = encode(named)
    folded = _folded(arrow_texts([spelling(text) for text in named.values()]))
    filled = numpy_of(pc.binary_length(folded)) > 0
    if not filled.any():
        return count_terms(ids, positions[:0], folded[:0])
    # A space at each end lets a run say that it starts or ends a word.
    padded = pc.utf8_rpad(pc.replace_substring_regex(rows_where(folded, filled), "(.+)", r" \1 "), n)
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
