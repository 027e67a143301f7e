"""Ratings in Parquet files that only the workers read. The client learns ids, sizes and totals."""

import os
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from nearkin.data.entries import Duplicates
from nearkin.data.ratings import Ratings


@dataclass(frozen=True)
class Partitions:
    """A Parquet file, or a folder of them, with a rating in each row. The options are those of `read`.

    With a `client` the workers read it, at the same path; without one it is read here.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    time: str | int | None = None
    duplicates: Duplicates | None = None
    is_transposed: bool = False

    @property
    def T(self) -> "Partitions":
        """The same files with items as the rows."""
        return replace(self, is_transposed=not self.is_transposed)

    @property
    def columns(self) -> dict[str, Any]:
        return {role: getattr(self, role) for role in ("user", "item", "rating", "time")}

    def read(self) -> Ratings:
        from nearkin.data.files import read

        ratings = read(self.path, **self.columns, duplicates=self.duplicates, wide=False)
        return ratings.T if self.is_transposed else ratings
