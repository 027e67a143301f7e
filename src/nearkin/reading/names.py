"""What the name of a column says that it holds."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from nearkin.core.errors import InputError, did_you_mean

Column = str | int
"""A column's name, or its position from 0. Digits as text, if no column is so named, count from 1."""


class Role(NamedTuple):
    """What a name suggests."""

    name: str = ""
    """"user", "item", "rating", "time", "basket", "event", "step", or "" for none."""
    rank: int = 0
    """Lower for a surer name."""


# Names are written without their separators, and a plural counts as its singular.
_STARS = "rating rate star overall grade bewertung"
_COUNTS = (
    "weight play playcount listen listencount count click view purchase quantity qty unit frequency "
    "menge anzahl quantité quantite cantidad"
)
_DURATIONS = (
    "duration hour minute second timespent viewtime watchtime playtime dwelltime listentime readtime "
    "hoursplayed minutesplayed secondsplayed msplayed watchduration viewduration playduration"
)
# For each role, the usual names in tiers: a name of an earlier tier wins over one of a later tier.
_NAMES = {
    "user": [
        "user u uid usr customer cust client member reviewer critic rater person reader listener viewer "
        "visitor buyer shopper player student subscriber respondent benutzer nutzer kunde "
        "utilisateur usuario userpseudo",
        "account profile email",
        "playlist name",
    ],
    "item": [
        "item i iid movie film product prod book isbn asin sku stock article artist song track album anime "
        "game joke business restaurant hotel venue place poi recipe course video show app beer wine "
        "artikel produkt produit producto pelicula lineitem lineitemsku productsku itemsku",
        "title page url content post document doc news location",
    ],
    "rating": [f"{_STARS} score vote feedback preference pref", f"{_COUNTS} value liked like", _DURATIONS],
    "time": [
        "timestamp time datetime ts tstamp unixtime unixreviewtime ratedat createdat",
        "date day datum dat dt",
    ],
    "basket": [
        "order basket invoice transaction receipt bill bestellung rechnung commande pedido",
        "cart session usersession visit",
    ],
    "event": [
        "event eventtype eventkind action actiontype behavior behaviour behaviortype behaviourtype "
        "interaction interactiontype activity activitytype"
    ],
    "step": ["step seq sequence addtocartorder"],
}
_ROLE_OF = {
    name: Role(role, tier)
    for role, tiers in _NAMES.items()
    for tier, names in enumerate(tiers)
    for name in names.split()
}
RANKS_PER_TIER = 3
"""Of ids, each tier has three ranks: `user_id` is surer than `user`, and that than `user_name`."""

_ID_WORDS = {"id", "ids", "idx", "index", "key", "code", "no", "nr", "num", "number"}
_LABEL_WORDS = {"name", "title", "email"}
_MONEY = {"price", "cost", "amount", "revenue", "discount", "tax", "freight", "fee", "subtotal", "profit"}
# Words that make a column a fact about the item, or money, and not one person's rating.
_NOT_RATINGS = _MONEY | {"average", "avg", "mean", "total", "max", "min", "year", "helpful"}
_OTHER_FACTS = {"age", "zip", "zipcode", "row", "unnamed", "line", "rank", "month", "duration", "helpful"}
_FACTS_OF_A_ROW = _OTHER_FACTS | {"price", "cost", "year", "timestamp", "date", "index"}
# A scale, as in "Rating (1-5)", or a type, as in "user_id:token".
_SUFFIX = re.compile(r"(\(\d+ ?(-|to) ?\d+\)|:(token|float)(_seq)?)$")

# A date or a length of time that is not when the rating was given.
_is_other_time = re.compile(
    r"(release|publi|birth|signup|regist|expir|launch|ship|deliver|due).*|.*(birth|published|released)|runtime"
).fullmatch
_is_usual_event = re.compile(
    r"(page|item|product|detail)?(view|click)(ed|item)?|pv|play|(addto|add|removefrom)?(cart|basket|wishlist)"
    r"|fav(ou?rite)?|(begin)?checkout|purchased?|buy|bought|order(ed)?|transaction|(return|refund)(ed)?"
).fullmatch


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words: `userID`, `User-ID` and `userid` are all ["user", "id"]."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _SUFFIX.sub("", name[:200]))
    words: list[str] = re.findall(r"[^\W_]+", spaced.casefold())
    if len(words) == 1 and (glued := re.fullmatch(r"(.{3,})(id|name)|(invoice|order)(no|number)", words[0])):
        return [word for word in glued.groups() if word]
    return words


@lru_cache(2**15)  # a wide sheet has thousands of names, and each is asked about several times
def role_of(name: str) -> Role:
    """The role that a column's name suggests."""
    words = words_of(name)
    if not words or _NOT_RATINGS.intersection(words) or _is_other_time("".join(words)):
        return Role()
    stem = [word for word in words if word not in _ID_WORDS | _LABEL_WORDS] or words
    role, tier = _lookup("".join(stem))
    if role in ("user", "item", "basket"):
        is_id = bool(_ID_WORDS.intersection(words))
        return Role(role, RANKS_PER_TIER * tier + (0 if is_id else 1 if stem == words else 2))
    if role and (stem == words or role == "step" or (role == "event" and not is_id_name(name))):
        return Role(role, tier)
    if _is_count(words):
        return Role("rating", 1)
    return _role_by_ends(words) if stem == words else Role()


def roles_of(names: Sequence[str]) -> list[Role]:
    """The role that each name suggests, given the other names of its table."""
    words = [words_of(name) for name in names]
    by_context: dict[str, Role] = {}
    if any(map(_MONEY.intersection, words)):  # a weight may be kilograms, and a value money
        by_context |= {"weight": Role(), "value": Role()}
    if any(parts[:1] == ["lineitem"] for parts in words):  # as Shopify exports its orders
        by_context["name"] = Role("basket", 0)
    return [by_context.get("".join(parts), role_of(name)) for name, parts in zip(names, words, strict=True)]


def feedback_named(name: str) -> Literal["stars", "counts"] | None:
    """What the name of a column of values says that they are. A "score" or a "value" could be either."""
    words = words_of(name)
    if _is_count(words) or _is_among("".join(words), f"{_COUNTS} {_DURATIONS}"):
        return "counts"
    return "stars" if words and _is_among(words[-1], _STARS) else None


def is_duration_name(name: str) -> bool:
    """Whether a name is like `time_spent` or `hours`."""
    return _is_among("".join(words_of(name)), _DURATIONS)


def is_date_name(name: str) -> bool:
    """Whether a name speaks of days, so that a number such as 45376 is a spreadsheet's count of them."""
    return not {"date", "datetime", "day", "datum", "at"}.isdisjoint(words_of(name))


def is_title_name(name: str) -> bool:
    """Whether a name is like `title`, `product_name` or `Description`."""
    *start, last = words_of(name) or [""]
    if last in ("title", "description", "desc", "bezeichnung"):
        return not start or _lookup("".join(start)).name == "item"
    return last == "name" and _lookup("".join(start)).name == "item"


def is_usual_event(text: str) -> bool:
    """Whether a cell is a word such as "view" or "Add to cart"."""
    return bool(_is_usual_event("".join(words_of(text))))


def are_positions(names: Sequence[str]) -> bool:
    """Whether the names are 0, 1, 2, ..., the header that pandas gives to columns without names."""
    return all(name == str(at) for at, name in enumerate(names))


def is_never_a_rating(name: str) -> bool:
    """Whether a name is that of an id, a time, a price, a row number or the like."""
    unfit = _ID_WORDS | _LABEL_WORDS | _NOT_RATINGS | _OTHER_FACTS
    return role_of(name).name not in ("", "rating") or not unfit.isdisjoint(words_of(name))


def is_fact_name(name: str) -> bool:
    """Whether a wide sheet's column more likely tells about its rows than holds an item's ratings."""
    words = words_of(name)
    return words[-1:] == ["id"] or "".join(words) in _FACTS_OF_A_ROW


def is_id_name(name: str) -> bool:
    """Whether a name ends in a word such as "id" or "code"."""
    return not _ID_WORDS.isdisjoint(words_of(name)[-1:])


def position_of(column: Column, names: Sequence[str]) -> int:
    """Find the column that the caller chose."""
    if isinstance(column, bool):
        found = []
    elif isinstance(column, int):
        found = [column] if 0 <= column < len(names) else []
    else:
        found = (
            [at for at, name in enumerate(names) if name == column]
            or [at for at, name in enumerate(names) if name.casefold() == str(column).strip().casefold()]
            or [at for at in range(len(names)) if str(at + 1) == column]
        )
    if len(found) != 1:
        count, near = ("More than one", "") if found else ("No", did_you_mean(str(column), names))
        raise InputError(f"{count} column is {column!r}. The columns are {listed(names)}.{near}")
    return found[0]


def listed(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")


def _role_by_ends(words: list[str]) -> Role:
    """The role of a name of several words, such as `Book-Rating` or `review_date`."""
    role, tier = _lookup(words[-1])
    if role == "time":
        return Role(role, 2 + tier)
    if (role, tier) == ("rating", 0):  # level with a count: it may be the user's rating, or the item's
        return Role(role, 1)
    return Role("time", 4) if _lookup(words[0]).name == "time" or words[-1] == "at" else Role()


def _is_count(words: list[str]) -> bool:
    """Whether a name is like `Quantity Ordered`, `view_count` or `num_plays`."""
    if {"quantity", "qty"}.intersection(words):
        return {"stock", "available", "unit", "per"}.isdisjoint(words)
    counted = [word for word in words if word not in ("count", "num", "n", "sold")]
    return len(counted) == 1 < len(words) and _is_among(counted[0], _COUNTS)


def _singulars(word: str) -> list[str]:
    return [word, word.removesuffix("s")] if len(word) > 3 else [word]


def _is_among(word: str, names: str) -> bool:
    return not set(_singulars(word)).isdisjoint(names.split())


def _lookup(word: str) -> Role:
    return next((_ROLE_OF[form] for form in _singulars(word) if form in _ROLE_OF), Role())
