"""What requests may hold, and their limits."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

from nearkin.core.specs import parse_spec

MOST_RESULTS = 1_000
MOST_EXPLAINED = 100
MOST_RATINGS = 10_000
"""In one write, and in one history."""
MOST_LISTED = 100_000
MOST_USERS = 1_000
MOST_FIELDS = 100
LONGEST_ID = 1_000
LONGEST_CELL = 100_000
LARGEST_SETTING = 2**31 - 1


def _counted(given: Any, most: int) -> Any:
    """Pydantic measures an object only after it has made an error of each member."""
    if isinstance(given, dict) and len(given) > most:
        raise ValueError(f"may have at most {most:,} members")
    return given


def _object_of(values: Any, most: int = MOST_FIELDS) -> Any:
    counting = BeforeValidator(lambda given: _counted(given, most))
    return Annotated[dict[Text, values], Field(max_length=most), counting]


def _list_of(members: Any, most: int) -> Any:
    return Annotated[list[members], Field(max_length=most, fail_fast=True)]


def _with_small_settings(metric: str) -> str:
    for name, value in parse_spec(metric)[1].items():
        if isinstance(value, int) and abs(value) > LARGEST_SETTING:
            raise ValueError(f"{name} may be at most {LARGEST_SETTING:,}")
    return metric


Text = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
Whole = Annotated[StrictInt, Field(gt=-(10**30), lt=10**30)]
Id = Annotated[Text | Whole, Field(description='7 is "7".')]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=MOST_RESULTS)]
Seen = Literal["exclude", "allow", "only"]
Label = Text | Whole | Number | StrictBool
Cell = Annotated[str, Field(max_length=LONGEST_CELL)] | Whole | Number | StrictBool
Ids: Any = _list_of(Id, MOST_LISTED)
History: Any = _list_of(Id, MOST_RATINGS) | _object_of(Number | None, MOST_RATINGS)
Where: Any = _object_of(Label | _list_of(Label, MOST_RATINGS) | _object_of(Text | Number, 4))
Conditions = Annotated[
    list[Text], Field(max_length=MOST_FIELDS, description="Such as genre=Drama or price=<5.")
]


class Query(BaseModel):
    """The parameters of a GET or a DELETE, which all arrive as text."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Ignored(Query):
    """For what browsers and probes ask for, which may add parameters of their own."""

    model_config = ConfigDict(extra="ignore")


class Body(Query):
    """A JSON object."""

    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: Any) -> Any:
        return _counted(given, MOST_FIELDS)


class OfUser(Query):
    user: Text


class OfPair(OfUser):
    item: Text


class HistoryQuery(OfUser):
    n: Count = 100


class OfItems(Query):
    item: list[Text] = Field(min_length=1, max_length=MOST_RESULTS)


class FilterQuery(Query):
    n: Count = 10
    exclude: list[Text] = Field(default_factory=list)
    only: list[Text] = Field(default_factory=list)
    where: Conditions = Field(default_factory=list)


class FilterBody(Body):
    n: Count = 10
    exclude: Ids | None = None
    only: Ids | None = None
    where: Where | None = None


class Shaping(BaseModel):
    explain: bool = Field(False, description=f"Add `because` to each of at most {MOST_EXPLAINED} items.")
    seen: Seen | None = Field(None, description="What to do with the user's own items.")
    diversity: float = Field(0.0, ge=0, le=1)
    fill: bool = Field(True, description="Top up a short list with popular items.")
    unknown: Literal["error", "popular"] = Field("error", description="What an unknown user gets.")


class Person(Body):
    user: Id | None = None
    history: History | None = Field(None, description="Items or {item: value}, in place of the user's own.")
    recent: History | None = Field(None, description="Events that follow the history, oldest first.")
    profile: _object_of(Cell) | None = Field(None, description="A new user's features.")  # type: ignore[valid-type]


class ListQuery(Shaping, FilterQuery):
    user: Text
    recent: list[Text] = Field(default_factory=list)


class ListBody(Shaping, FilterBody, Person):
    users: _list_of(Id, MOST_USERS) | None = Field(None, description="For a list each.")  # type: ignore[valid-type]
    cap: _object_of(Count) | None = None  # type: ignore[valid-type]


class RankBody(Person):
    candidates: _list_of(Id, MOST_RATINGS)  # type: ignore[valid-type]
    unknown: Literal["error", "popular"] = "error"


class NextQuery(FilterQuery):
    item: list[Text] = Field(min_length=1, description="A visit, oldest first.")


class Comparing(BaseModel):
    metric: Annotated[Text, AfterValidator(_with_small_settings)] | None = Field(None, examples=["pearson"])
    by: Literal["user", "basket"] = Field("user", description="What two items must share.")
    min_overlap: int | None = Field(None, ge=0, le=LARGEST_SETTING)
    shrink: float | None = Field(None, ge=0)
    min_score: float | None = None


class SimilarQuery(Comparing, FilterQuery):
    item: Text | None = None
    user: Text | None = None


class SimilarBody(Comparing, FilterBody):
    item: Id | None = None
    user: Id | None = None


class Search(Query):
    q: str = Field("", max_length=200, description="With no words, the most popular are listed.")
    of: Literal["items", "users"] = "items"
    n: Count = 10


class Rating(Body):
    user: Id | None = Field(None, description="Left out for a guest, whose lines need a basket.")
    item: Id
    rating: Number | None = Field(
        None,
        validation_alias=AliasChoices("rating", "value", "quantity"),
        description="Stars, or a quantity, which is negative for a return. Left out for a click.",
    )
    time: Text | Number | None = Field(None, description="ISO 8601, or seconds since 1970.")
    basket: Id | None = None
    event: Text | None = Field(None, validation_alias=AliasChoices("event", "kind"), examples=["purchase"])
    key: Id | None = Field(None, description="An event that is sent again with the same key counts once.")


class Item(Body):
    id: Id = Field(validation_alias=AliasChoices("id", "item"))
    title: Text | None = None
    available: bool = True
    features: _object_of(Cell | _list_of(Label, MOST_RESULTS) | None) = {}  # type: ignore[valid-type]


Ratings: Any = _list_of(Rating, MOST_RATINGS)
Items: Any = _list_of(Item, MOST_RATINGS)
