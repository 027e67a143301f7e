"""What each kind of event is worth: a purchase shows more interest than a view."""

import re
from collections.abc import Mapping

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, Option, check_number, did_you_mean
from nearkin.core.ids import Ids
from nearkin.data.events import EventLog

_USUAL = {
    0.0: "impression",
    1.0: "view viewed pageview pv viewitem productview detail detailview click clicked clicks visit play",
    2.0: "like liked favorite favourite fav wishlist addtowishlist bookmark save share",
    3.0: "cart carts addtocart addcart basket addtobasket",
    4.0: "checkout begincheckout",
    5.0: "purchase purchased buy bought order orders ordered transaction sale",
    -3.0: "removefromcart",
    -5.0: "return returned refund refunded cancel cancelled canceled",
}
USUAL_WEIGHTS = {name: weight for weight, names in _USUAL.items() for name in names.split()}
"""By `_plain` name. Taking something back has the opposite weight of doing it."""

Weights = tuple[tuple[str, float], ...]
"""The caller's own weights, as pairs of a kind and its weight."""


def checked_weights(weights: Mapping[str, float], log: EventLog) -> Weights:
    """Refuse weights that would have no effect on these events."""
    if not isinstance(weights, Mapping):
        raise InputError(Option("weights"), f" maps each kind of event to a number, not {weights!r:.60}.")
    if log.kind_ids is None:
        raise InputError(Option("weights"), " needs a column of kinds. Choose it with ", Option("event"), ".")
    present = [str(kind) for kind in log.kind_ids]
    for kind in map(str, weights):
        if _plain(kind) not in {*map(_plain, present), *USUAL_WEIGHTS}:
            raise InputError(f"No event is of the kind {kind!r}.{did_you_mean(kind, present)}")
    return tuple((str(kind), check_number(f"The weight of {kind!r}", w)) for kind, w in weights.items())


def weights_of_kinds(kinds: Ids, weights: Weights) -> list[float]:
    """The weight of each kind: the caller's own, or else the usual one."""
    known = USUAL_WEIGHTS | {_plain(kind): weight for kind, weight in weights}
    if unknown := [str(kind) for kind in kinds if _plain(str(kind)) not in known]:
        raise InputError(
            f"There is no usual weight for events of the kind {', '.join(map(repr, unknown[:10]))}. ",
            *("Give each one with ", Option("weights"), " (0 leaves a kind out), or use "),
            *(Option("event", False), " to count all events alike."),
        )
    return [known[_plain(str(kind))] for kind in kinds]


def amounts_of(log: EventLog, weights: Weights) -> Array | None:
    """Each event's value times the weight of its kind. An event of no stated kind has a weight of 1."""
    if log.kind_ids is None or log.kinds is None:
        return log.values
    each: Array = np.array([*weights_of_kinds(log.kind_ids, weights), 1.0])[log.kinds]
    if log.values is None:
        return each
    # A return may be marked by its kind, by its sign or by both.
    return np.where(each < 0, each * np.abs(log.values), each * log.values)


def _plain(kind: str) -> str:
    """A kind without case or separators, so that "Add to cart" and "add_to_cart" are one."""
    return re.sub(r"[\s_-]", "", kind.casefold())
