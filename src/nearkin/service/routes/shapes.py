"""The shapes of replies, for the OpenAPI description."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12


class Named(TypedDict):
    id: int | str
    title: NotRequired[str | None]


class Reason(TypedDict):
    id: int | str | None
    title: NotRequired[str | None]
    contribution: float | None
    kind: str


class Recommendation(Named):
    score: float | None
    source: str
    because: NotRequired[list[Reason]]
    available: NotRequired[bool]


class UsersList(TypedDict):
    user: int | str
    items: list[Recommendation]


class Match(Named):
    score: float | None
    overlap: int


class Found(Named):
    ratings: int


class Entry(Named):
    value: float
    time: float | None


class Item(Named):
    available: bool
    features: dict[str, Any]


class Prediction(TypedDict):
    user: int | str
    item: int | str
    rating: float
    neighbors: int
    source: str


class Health(TypedDict):
    ready: bool
    pending: int
    failing: bool
