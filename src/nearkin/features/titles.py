"""Finding an item, or a user, by the title that a person types."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_texts
from nearkin.core.errors import UnknownIdError
from nearkin.core.ids import Ids
from nearkin.features.table import Features
from nearkin.reading.arrow import numpy_of

# A match ranks by its popularity times one of these weights. So a film that has the very title beats
# its sequels, and still a little-known "Lord" does not hide "The Lord of the Rings".
_AS_PRINTED = 1e15
_SAME_NAME = 30.0
_STARTS_NAME = 4.0
_HAS_WORDS = 2.0
_HAS_BEGINNINGS = 1.0
_HAS_LETTERS = 0.1

_CLEAR_LEAD = 10  # of several with one name, `resolve` takes one that is so many times more popular
_LEAST_RESEMBLANCE = 75  # of 100, for a misspelling
_SHORTEST_INEXACT = 4
_LONGEST_TEXT = 200
_SUGGESTED = 5
_ARTICLES = "the|an?|les?|la|l'|il|el|los|las|der|die|das"  # which catalogues move to the end


def folded(texts: Any) -> Any:
    """Arrow texts in lower case, with no accents or apostrophes, and a space for other punctuation."""
    lower = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    bare = pc.replace_substring_regex(lower, r"[\x{300}-\x{36f}'\x{2019}]+", "")
    spaced = pc.replace_substring_regex(pc.utf8_normalize(bare, "NFC"), r"[^\pL\pN\pM]+", " ")
    return pc.ascii_trim_whitespace(spaced)


class TitleIndex:
    """The titles of some ids, ready to be searched. An id with no title stands as its own."""

    def __init__(self, ids: Ids, info: Features | None) -> None:
        spelled = ids.to_arrow().cast(pa.large_string())
        self.ids = ids
        self.titles = (
            spelled if info is None else pc.coalesce(info.title_array(info.ids.positions(ids)), spelled)
        )
        self._words = pc.replace_substring_regex(folded(self.titles), "^(.*)$", r" \1 ")
        self._names = _names(self.titles)

    def search(self, text: str, popularity: Array, n: int) -> Array:
        """The positions of the `n` titles that `text` most likely means, best first.

        `popularity` holds a count for each id. Case, accents, punctuation and the order of words do not
        matter. Misspellings are looked for where nothing else matches. An empty text matches everything.
        """
        weights = self.weights(text) if text.strip() else np.ones(len(self.ids))
        if (by_id := self.ids.find(text.strip())) >= 0:
            weights[by_id] += _STARTS_NAME if weights.max() >= _SAME_NAME else _AS_PRINTED
        return _best(weights if weights.any() else self._resemblances(text), popularity, n)

    def weights(self, text: str) -> Array:
        """How well each title matches `text` as it is spelled: one of the weights above, or 0."""
        typed = arrow_texts([text[:_LONGEST_TEXT]])
        words, name = folded(typed)[0].as_py().split(), _names(typed)[0].as_py()
        if not words:
            return np.zeros(len(self.ids))
        begins, has = (
            self._holding(f" {word}" for word in words),
            self._holding(f" {word} " for word in words),
        )
        fits = begins | ("(" not in text)  # a year that is given has to be the right one
        starts = numpy_of(pc.starts_with(self._names, name)) & fits
        is_same = starts & (numpy_of(pc.utf8_length(self._names)) == len(name))
        is_whole = has & (numpy_of(pc.utf8_length(self._words)) == len(" ".join(words)) + 2)
        inside = numpy_of(pc.match_substring(self._names, name)) & fits
        inside &= len(name) >= _SHORTEST_INEXACT or not name.isascii()  # some scripts have no spaces
        return np.select(
            [is_whole & ("(" in text), is_whole | is_same, starts, has, begins, inside],
            [_AS_PRINTED, _SAME_NAME, _STARTS_NAME, _HAS_WORDS, _HAS_BEGINNINGS, _HAS_LETTERS],
        )

    def _holding(self, parts: Iterable[str]) -> Array:
        """Which titles hold all of some parts."""
        held = np.ones(len(self.ids), bool)
        for part in set(parts):
            held &= numpy_of(pc.match_substring(self._words, part))
        return held

    def _resemblances(self, text: str) -> Array:
        """A weight for each title that `text` may be a misspelling of, or of whose start it may be one."""
        from rapidfuzz import fuzz, process

        name = _names(arrow_texts([text[:_LONGEST_TEXT]]))[0].as_py()
        if len(name) < _SHORTEST_INEXACT or name.isdigit():
            return np.zeros(len(self.ids))
        starts = pc.utf8_slice_codeunits(self._names, 0, len(name)).to_pylist()
        whole, start = (
            process.cdist([name], names, scorer=fuzz.ratio, score_cutoff=_LEAST_RESEMBLANCE)[0].astype(float)
            for names in (self._name_list, starts)
        )
        return np.asarray((np.maximum(whole, 0.9 * start) / 100) ** 20)  # each wrong letter costs much

    @cached_property
    def _name_list(self) -> list[str]:
        return list(self._names.to_pylist())


def resolve(text: str, ids: Ids, info: Features | None, popularity: Array, kind: str = "item") -> Any:
    """The id that `text` is, or whose title it clearly is.

    Otherwise this raises an `UnknownIdError` that lists the likely ones, and calls each a `kind`.
    """
    if (position := ids.find(text)) >= 0:
        return ids[position]
    index = TitleIndex(ids, info)
    position = _clearly_meant(text, index.weights(text), popularity)
    if position >= 0 and index.titles[position].as_py() != str(ids[position]):  # an id is never guessed
        return ids[position]
    likely = [_described(index, at) for at in index.search(text, popularity, _SUGGESTED).tolist()]
    if not likely or not text.strip():
        return ids.position(text, kind)  # which raises
    raise UnknownIdError(f"Unknown {kind} {text[:_LONGEST_TEXT]!r}. Did you mean {' or '.join(likely)}?")


def _clearly_meant(text: str, weights: Array, popularity: Array) -> int:
    """The position of the one title that `text` stands for, or -1."""
    best = _best(weights, popularity, 2)
    if not len(best):
        return -1
    if weights[best[0]] < _SAME_NAME:  # part of a title will do if it is words that no other title has
        is_clear = len(best) == 1 and weights[best[0]] >= _HAS_WORDS and text.replace(" ", "").isalpha()
    else:
        ranks = np.sort(weights * (popularity + 1) * (weights >= _SAME_NAME))
        is_clear = len(ranks) == 1 or ranks[-1] >= _CLEAR_LEAD * ranks[-2]
    return int(best[0]) if is_clear else -1


def _names(titles: Any) -> Any:
    """Titles as people say them, without spaces: "Godfather, The (1972)" and "The Godfather" are alike."""
    bare = pc.replace_substring_regex(titles, r"^([^(]*[^( ]) *\(.*$", r"\1")
    bare = pc.replace_substring_regex(bare, rf"(?i)^(.*), ({_ARTICLES}) *$", r"\2 \1")
    bare = pc.replace_substring_regex(folded(bare), "^(?:the|an?) (.*)$", r"\1")
    return pc.replace_substring(bare, " ", "")


def _best(weights: Array, popularity: Array, n: int) -> Array:
    found = np.flatnonzero(weights)
    return found[np.argsort(-weights[found] * (popularity[found] + 1), kind="stable")[:n]]


def _described(index: TitleIndex, position: int) -> str:
    id, title = index.ids[position], index.titles[position].as_py()
    return repr(title) if title == str(id) else f"{title!r} (id {id})"
