"""What the name of a column says that it holds."""

import re
from collections.abc import Sequence

from nearkin.core.errors import InputError, did_you_mean

Column = str | int
"""A column's name, or its position from 0. Digits as text, if no column is so named, count from 1."""

# For each role, the usual names in tiers: a name of an earlier tier wins over one of a later tier.
_NAMES = {
    "user": [
        "user u uid usr customer cust client member reviewer critic rater person reader listener viewer "
        "visitor buyer shopper player student subscriber respondent benutzer nutzer kunde "
        "utilisateur usuario userpseudo",
        "account profile email",
        "session basket order invoice transaction playlist name",
    ],
    "item": [
        "item i iid movie film product prod book isbn asin sku stock article artist song track album anime "
        "game joke business restaurant hotel venue place poi recipe course video show app beer wine "
        "artikel produkt produit producto pelicula lineitem lineitemsku productsku itemsku",
        "title page url content post document doc news location",
    ],
    "rating": [
        "rating rate score star overall grade vote feedback preference pref bewertung",
        "weight play playcount listen listencount count click view purchase quantity qty value liked like "
        "lineitemquantity",
    ],
    "time": ["timestamp time datetime ts tstamp unixtime unixreviewtime ratedat createdat", "date day datum"],
}
_ROLE_OF = {
    name: (role, tier)
    for role, tiers in _NAMES.items()
    for tier, names in enumerate(tiers)
    for name in names.split()
}
_ID_WORDS = {"id", "ids", "idx", "index", "key", "code", "no", "nr", "num", "number"}
_LABEL_WORDS = {"name", "title", "email"}
_MONEY = {"price", "cost", "amount", "revenue", "discount", "tax", "freight", "fee", "subtotal", "profit"}
# Words that make a column a fact about the item, or money, and not one person's rating.
_NOT_RATINGS = _MONEY | {"average", "avg", "mean", "total", "max", "min", "year", "helpful"}
_OTHER_FACTS = {"age", "zip", "zipcode", "row", "unnamed", "line", "rank", "month", "duration", "helpful"}
_FACTS_OF_A_ROW = _OTHER_FACTS | {"price", "cost", "year", "timestamp", "date", "index"}

# A date or a length of time that is not when the rating was given.
_is_other_time = re.compile(
    r"(release|publi|birth|signup|regist|expir|launch).*|.*(birth|published|released)|(watch|play|dwell|run)time"
).fullmatch


def words_of(name: str) -> list[str]:
    """`userID`, `User-ID` and `userid` are all ["user", "id"]."""
    words: list[str] = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold())
    if len(words) == 1 and (glued := re.fullmatch(r"(.{3,})(id|name)", words[0])):
        return list(glued.groups())
    return words


def role_of(name: str) -> tuple[str, int]:
    """ "user", "item", "rating", "time" or "", and a rank that is lower for a surer name."""
    # Less a scale, as in "Rating (1-5)", or a type, as in "user_id:token".
    words = words_of(re.sub(r"(\(\d+ ?(-|to) ?\d+\)|:token|:float)$", "", name[:200]))
    if not words or _NOT_RATINGS.intersection(words) or _is_other_time("".join(words)):
        return "", 0
    stem = [word for word in words if word not in _ID_WORDS | _LABEL_WORDS] or words
    role, tier = _lookup("".join(stem))
    if role in ("user", "item"):  # an id column is surer than a bare name, and that than a label
        return role, 3 * tier + (0 if _ID_WORDS.intersection(words) else 1 if stem == words else 2)
    if stem != words:
        return "", 0
    if role:
        return role, tier
    role, tier = _lookup(words[-1])  # as in Book-Rating and review_date
    if role == "time":
        return role, 2 + tier
    if (role, tier) == ("rating", 0):  # level with a count: it may be the user's rating, or the item's
        return role, 1
    return ("time", 4) if _lookup(words[0])[0] == "time" or words[-1] == "at" else ("", 0)


def roles_of(names: Sequence[str]) -> list[tuple[str, int]]:
    """The role of each column of one table. Beside a price, a weight may be kilograms and a value money."""
    has_money = any(_MONEY.intersection(words_of(name)) for name in names)
    return [
        ("", 0) if has_money and words_of(name) in (["weight"], ["value"]) else role_of(name)
        for name in names
    ]


def are_positions(names: Sequence[str]) -> bool:
    """True for 0, 1, 2, ..., the header that pandas gives to columns without names."""
    return all(name == str(at) for at, name in enumerate(names))


def is_never_a_rating(name: str) -> bool:
    """True for the name of an id, a time, a price, a row number and the like."""
    unfit = _ID_WORDS | _LABEL_WORDS | _NOT_RATINGS | _OTHER_FACTS
    return role_of(name)[0] in ("user", "item", "time") or not unfit.isdisjoint(words_of(name))


def is_fact_name(name: str) -> bool:
    """True where a wide sheet's column more likely tells about its rows than holds an item's ratings."""
    words = words_of(name)
    return words[-1:] == ["id"] or "".join(words) in _FACTS_OF_A_ROW


def is_id_name(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(words_of(name)[-1:])


def position_of(column: Column, names: Sequence[str]) -> int:
    """Where the column that the caller chose is."""
    if isinstance(column, int):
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
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")


def option(role: str) -> str:
    """How to choose a column, in Python and on the command line."""
    return f"{role}= (--{role}-column)"


def _lookup(word: str) -> tuple[str, int]:
    return _ROLE_OF.get(word) or _ROLE_OF.get(word.removesuffix("s") if len(word) > 3 else word, ("", 0))
