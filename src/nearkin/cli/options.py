"""The options by which commands read their files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from nearkin.core.errors import InputError

if TYPE_CHECKING:
    from nearkin.data.ratings import Ratings
    from nearkin.features.table import Features


_SkipBadRows = Annotated[bool, Option("--skip-bad-rows", help="Count bad rows and go on.")]


def _column(name: str, help: str) -> Any:
    return Option(f"--{name}-column", metavar="COLUMN", help=help)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file of ratings."""

    user_column: Annotated[
        str | None, _column("user", "The column of users: its name, or its number from 1.")
    ] = None
    item_column: Annotated[str | None, _column("item", "The column of items.")] = None
    rating_column: Annotated[str | None, _column("rating", "The column of ratings, or none for clicks.")] = (
        None
    )
    time_column: Annotated[str | None, _column("time", "The column of times, or none.")] = None
    ignore_column: Annotated[
        list[str] | None, _column("ignore", "A column to leave out. Can be repeated.")
    ] = None
    wide: Annotated[
        bool | None, Option("--wide/--long", help="A sheet of users by items, or a rating to a row.")
    ] = None
    missing: Annotated[float | None, Option(metavar="NUMBER", help='The value that means "not rated".')] = (
        None
    )
    duplicates: Annotated[
        Literal["latest", "sum", "mean", "error"] | None, Option(help="What a repeated pair means.")
    ] = None
    skip_bad_rows: _SkipBadRows = False
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ] = None
    delimiter: Annotated[str | None, Option(metavar="TEXT", help="What stands between cells.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")] = (
        None
    )
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1252.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None

    def read(self, path: Path) -> "Ratings":
        from nearkin.storage.model_file import is_model

        if is_model(path):
            from nearkin.recommenders.saving import ratings_in

            return ratings_in(path)
        from nearkin.data.files import read

        return read(
            path,
            rating=chosen_column(self.rating_column),
            time=chosen_column(self.time_column),
            ignore=self.ignore_column or (),
            wide=self.wide,
            missing=self.missing,
            duplicates=self.duplicates,
            **self._for_any_table,
        )

    def read_pairs(self, path: Path, beside_ratings: bool) -> Any:
        """The options describe the pairs, unless the command also reads a file of ratings."""
        from nearkin.data.files import read_pairs

        if not beside_ratings:
            return read_pairs(path, **self._for_any_table)
        try:
            return read_pairs(path, skip_bad_rows=self.skip_bad_rows)
        except InputError as error:
            if "(--" not in str(error).replace("(--skip-bad-rows)", ""):
                raise
            raise InputError(
                f"{error} Here such options describe the ratings: save the pairs as CSV headed user,item."
            ) from error

    @property
    def _for_any_table(self) -> dict[str, Any]:
        names = ("skip_bad_rows", "header", "delimiter", "decimal", "encoding", "sheet")
        columns = {"user": chosen_column(self.user_column), "item": chosen_column(self.item_column)}
        return columns | {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Source(Reading):
    """The SOURCE argument and how to read it."""

    path: Annotated[Path, Argument(metavar="SOURCE", help="A file of ratings, or - for standard input.")]

    def read(self, path: Path | None = None) -> "Ratings":
        """The ratings of SOURCE, or of another file that is laid out the same way."""
        return super().read(self.path if path is None else path)


@dataclass(frozen=True)
class Info:
    """The tables of items and of users, each read on first use."""

    item_info: Annotated[
        Path | None, Option(metavar="FILE", help="A table of items: titles and features.")
    ] = None
    user_info: Annotated[
        Path | None, Option(metavar="FILE", help="A table of users: names and features.")
    ] = None
    info_id_column: Annotated[str | None, _column("info-id", "The column of ids in those tables.")] = None
    title_column: Annotated[str | None, _column("title", "The column of titles in those tables.")] = None
    info_encoding: Annotated[str | None, Option(metavar="NAME", help="Their text encoding.")] = None
    info_sheet: Annotated[str | None, Option(metavar="NAME", help="Their sheet of a workbook.")] = None
    skip_bad_rows: _SkipBadRows = False

    @cached_property
    def items(self) -> "Features | None":
        return self._read(self.item_info)

    @cached_property
    def users(self) -> "Features | None":
        return self._read(self.user_info)

    def _read(self, path: Path | None) -> "Features | None":
        if path is None:
            return None
        from nearkin.data.files import read_features

        try:
            return read_features(
                path,
                id=self.info_id_column,
                title=self.title_column,
                skip_bad_rows=self.skip_bad_rows,
                encoding=self.info_encoding,
                sheet=self.info_sheet,
            )
        except InputError as error:
            raise InputError(str(error).replace("(--sheet)", "(--info-sheet)")) from error


def chosen_column(column: str | None) -> str | Literal[False] | None:
    return False if column == "none" else column
