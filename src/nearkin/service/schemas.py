"""What requests may hold, their limits, and the shapes of replies for the OpenAPI description."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictInt

from nearkin.core.specs import parse_spec

MOST_BODY_BYTES = 4 * 2**20
MOST_RESULTS = 1_000
MOST_EXPLAINED = 100
MOST_RATINGS = 10_000
"""In one write, and in one history."""
MOST_LISTED = 100_000
LONGEST_ID = 1_000
LARGEST_SETTING = 2**31 - 1

Text = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
Whole = Annotated[StrictInt, Field(gt=-(10**30), lt=10**30)]
Id = Annotated[Text | Whole, Field(description='7 is "7".')]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=MOST_RESULTS)]
Ids = Annotated[list[Id], Field(max_length=MOST_LISTED, fail_fast=True)]
Label = Text | Whole | Number | StrictBool


def _with_small_settings(metric: str) -> str:
    for name, value in parse_spec(metric)[1].items():
        if isinstance(value, int) and abs(value) > LARGEST_SETTING:
            raise ValueError(f"{name} may be at most {LARGEST_SETTING:,}")
    return metric


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class OfUser(Strict):
    user: Text


class OfPair(OfUser):
    item: Text


class Shaping(Strict):
    n: Count = 10
    explain: bool = Field(False, description=f"Add `because` to each of at most {MOST_EXPLAINED} items.")
    diversity: float = Field(0.0, ge=0, le=1)
    fill: bool = Field(True, description="Top up a short list with popular items.")
    unknown: Literal["error", "popular"] = Field("error", description="What an unknown user gets.")


class ForUser(Shaping, OfUser):
    exclude: list[Text] = []


class ForAnyone(Shaping):
    model_config = ConfigDict(strict=True)

    user: Id | None = None
    history: (
        Annotated[list[Id], Field(max_length=MOST_RATINGS, fail_fast=True)]
        | Annotated[dict[Text, Number | None], Field(max_length=MOST_RATINGS)]
        | None
    ) = Field(None, description="Liked items, or {item: rating}. It stands in for the user's own ratings.")
    exclude: Ids | None = None
    only: Ids | None = None
    where: dict[Text, Label | Annotated[list[Label], Field(max_length=MOST_RATINGS)]] | None = None
    cap: dict[Text, Count] | None = None


class Alike(Strict):
    item: Text | None = None
    user: Text | None = None
    n: Count = 10
    metric: Annotated[Text, AfterValidator(_with_small_settings)] | None = Field(None, examples=["pearson"])
    min_overlap: int | None = Field(None, ge=0, le=LARGEST_SETTING)
    shrink: float | None = Field(None, ge=0)
    min_score: float | None = None


class Search(Strict):
    q: str = Field("", max_length=200, description="With no words, the most rated items are listed.")
    n: Count = 10


class Rating(Strict):
    user: Id
    item: Id
    rating: Number | None = Field(None, description="Left out for clicks and purchases.")


class Named(BaseModel):
    id: int | str
    title: str | None = None


class Reason(BaseModel):
    id: int | str | None
    contribution: float | None
    kind: str


class Recommendation(Named):
    score: float | None
    source: str
    because: list[Reason] = []


class Match(Named):
    score: float | None
    overlap: int


class Found(Named):
    ratings: int


class Prediction(BaseModel):
    user: int | str
    item: int | str
    rating: float
    neighbors: int
    source: str


class Health(BaseModel):
    ready: bool
    pending: int = Field(description="Acknowledged changes that the model has yet to learn.")
    failing: bool = Field(description="Whether the last update or snapshot failed. It is tried again.")


class Problem(BaseModel):
    detail: str
