"""Finding items by title."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import arrow_texts
from nearkin.reading.arrow import numpy_of
from nearkin.recommenders import Recommender


def search(model: Recommender, text: str, n: int) -> list[tuple[Any, int]]:
    """Items whose title or id holds every word, and their numbers of ratings.

    A whole title comes first, then one that starts with the text, then the most rated.
    """
    ratings = model.ratings
    if "searched" not in ratings.derived:
        ids, info = ratings.item_ids.to_arrow().cast(pa.large_string()), model.item_info
        titles = ids if info is None else info.title_array(info.ids.positions(ratings.item_ids))
        ratings.derived["searched"] = _folded(pc.coalesce(titles, ids))
    titles, words = ratings.derived["searched"], _folded(arrow_texts([text]))[0].as_py().split()
    fits, whole = np.ones(len(titles), bool), " ".join(words)
    for word in set(words):
        fits &= numpy_of(pc.match_substring(titles, word))
    closeness = numpy_of(pc.starts_with(titles, whole)).astype(int)
    closeness += closeness & (numpy_of(pc.utf8_length(titles)) == len(whole))
    if (by_id := ratings.item_ids.find(text.strip())) >= 0:
        fits[by_id] = True
    found, counts = np.flatnonzero(fits), ratings.matrix.column_sizes.astype(np.int64)
    best = found[np.lexsort((-counts[found], -closeness[found]))[:n]]
    return list(zip(ratings.item_ids.at(best), counts[best].tolist(), strict=True))


def _folded(texts: Any) -> Any:
    """Without case and accents."""
    return pc.utf8_lower(pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\p{Mn}", ""))
