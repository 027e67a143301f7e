"""The options by which commands read their files."""

import warnings
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from nearkin.cli.console import say
from nearkin.cli.parameters import Argument, Option
from nearkin.core import errors
from nearkin.core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from nearkin.data.feedback import Kind
    from nearkin.data.ratings import Ratings
    from nearkin.features.table import Features
    from nearkin.reading.columns import Columns
    from nearkin.reading.formats.dialect import Dialect
    from nearkin.reading.options import Layout

_SkipBadRows = Annotated[bool, Option("--skip-bad-rows", help="Count bad rows and go on.")]
_OF_PAIRS = ("user_column", "item_column", "ignore_column", "skip_bad_rows")
_OF_TEXT = ("header", "names", "delimiter", "decimal", "encoding", "sheet")


def _column(name: str, help: str) -> Any:
    return Option(f"--{name}-column", metavar="COLUMN", help=help)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file of ratings."""

    user_column: Annotated[
        str | None, _column("user", "The column of users: its name, or its number from 1.")
    ] = None
    item_column: Annotated[str | None, _column("item", "The column of items.")] = None
    rating_column: Annotated[
        str | None, _column("rating", "The column of ratings or quantities, or none for clicks.")
    ] = None
    time_column: Annotated[str | None, _column("time", "The column of times, or none.")] = None
    basket_column: Annotated[str | None, _column("basket", "The column of orders or visits, or none.")] = None
    event_column: Annotated[str | None, _column("event", "The column of kinds of event, or none.")] = None
    ignore_column: Annotated[
        list[str] | None, _column("ignore", "A column to leave out. Can be repeated.")
    ] = None
    layout: Annotated[
        Literal["long", "wide", "baskets", "lists"] | None,
        Option(help="A row holds one rating, a user's ratings, a basket's items, or a user and their items."),
    ] = None
    wide: Annotated[bool | None, Option("--wide/--long", help="Short for those two layouts.")] = None
    missing: Annotated[float | None, Option(metavar="NUMBER", help='The value that means "not rated".')] = (
        None
    )
    duplicates: Annotated[
        Literal["latest", "sum", "mean", "error"] | None, Option(help="What a repeated pair means.")
    ] = None
    weights: Annotated[
        str | None, Option(metavar="KIND=NUMBER,...", help="What events are worth, as in view=1,purchase=5.")
    ] = None
    skip_bad_rows: _SkipBadRows = False
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ] = None
    names: Annotated[
        str | None, Option(metavar="NAME,...", help="Names for the columns of a file with no header.")
    ] = None
    delimiter: Annotated[str | None, Option(metavar="TEXT", help="What stands between cells.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")] = (
        None
    )
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1252.")] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of a workbook, or the file in a zip archive.")
    ] = None

    @property
    def given(self) -> dict[str, Any]:
        """The reading options that were typed, by their fields' names."""
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(Reading)}
        return {name: value for name, (value, default) in values.items() if value not in (default, [])}

    def read(self, *paths: Path, feedback: "Kind | None" = None) -> "Ratings":
        """Read the ratings in some files, or those of a saved model."""
        from nearkin.storage.model_file import is_model

        if len(paths) == 1 and is_model(paths[0]):
            from nearkin.recommenders.saving import ratings_in

            return ratings_in(paths[0])
        from nearkin.data.ratings import Ratings

        return Ratings.from_columns(self.columns(*paths), self.duplicates, _weights(self.weights), feedback)

    def columns(self, *paths: Path) -> "Columns":
        """Read the unmerged events in some files. With no header, say what each column was taken for."""
        from nearkin.reading.files import file_columns

        columns = file_columns(paths, self._layout, self._dialect)
        if columns.is_by_position:
            say(f"There is no header, so nearkin took {_columns_taken(columns)}. --names changes that.")
        return columns

    def read_pairs(self, path: Path, beside_ratings: bool) -> "pa.Table":
        """Read users and items. The options describe this file, unless the command also reads ratings."""
        from nearkin.reading.files import file_pairs

        reading = Reading(skip_bad_rows=self.skip_bad_rows) if beside_ratings else self
        reading.refuse_all_but((*_OF_PAIRS, *_OF_TEXT), "a file of pairs")
        try:
            return file_pairs(path, reading._layout, reading._dialect)
        except InputError as error:
            if not beside_ratings or {option.name for option in error.options} <= {"skip_bad_rows"}:
                raise
            advice = " Here such options describe the ratings: save the pairs as CSV headed user,item."
            raise InputError(*error.args, advice) from error

    def refuse_all_but(self, allowed: tuple[str, ...], source: str) -> None:
        """Refuse a reading option that would have no effect on `source`."""
        for name, value in self.given.items():
            if name not in allowed:
                option = errors.Option(name, value) if isinstance(value, bool) else errors.Option(name)
                raise InputError(option, f" does not apply to {source}.")

    @property
    def _layout(self) -> "Layout":
        from nearkin.reading.options import ROLES, Layout

        roles = {role: chosen_column(getattr(self, f"{role}_column")) for role in ROLES}
        return Layout.of(
            roles, self.layout, self.wide, self.missing, self.ignore_column or (), self.skip_bad_rows
        )

    @property
    def _dialect(self) -> "Dialect":
        from nearkin.reading.formats.dialect import Dialect

        return Dialect(
            self.header, _names(self.names), self.delimiter, self.decimal, self.encoding, self.sheet
        )


@dataclass(frozen=True)
class Source(Reading):
    """The SOURCE argument and how to read it."""

    paths: Annotated[
        list[Path],
        Argument(metavar="SOURCE...", help="Files or folders of ratings, or - for standard input."),
    ]

    def __post_init__(self) -> None:
        from nearkin.storage.model_file import is_model

        if models := list(filter(is_model, self.paths)):
            if len(self.paths) > 1:
                raise InputError(f"{models[0]} is a saved model. To add ratings to it, use nearkin update.")
            self._check_beside_model()

    def _check_beside_model(self) -> None:
        self.refuse_all_but(("skip_bad_rows",), "a saved model, whose ratings have been read already")

    @property
    def path(self) -> Path:
        """The first file. A saved model is the only one."""
        return self.paths[0]

    def read(self, *paths: Path, feedback: "Kind | None" = None) -> "Ratings":
        """Read the ratings of SOURCE, or of other files that are laid out the same way."""
        return super().read(*(paths or self.paths), feedback=feedback)


@dataclass(frozen=True)
class SourceBesidePairs(Source):
    """SOURCE for a command that also reads pairs. Beside a saved model, the options describe those."""

    def _check_beside_model(self) -> None:
        """`read_pairs` checks them."""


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
    title_column: Annotated[str | None, _column("title", "Their column of titles, or none.")] = None
    info_names: Annotated[
        str | None, Option(metavar="NAME,...", help="Names for their columns, if they have no header.")
    ] = None
    info_encoding: Annotated[str | None, Option(metavar="NAME", help="Their text encoding.")] = None
    info_sheet: Annotated[
        str | None, Option(metavar="NAME", help="Their sheet of a workbook, or file in a zip archive.")
    ] = None
    skip_bad_rows: _SkipBadRows = False

    def __post_init__(self) -> None:
        for name in ("info_id_column", "title_column", "info_names", "info_encoding", "info_sheet"):
            if getattr(self, name) is not None and self.item_info is None and self.user_info is None:
                raise InputError(
                    errors.Option(name), " describes --item-info or --user-info: give one of them."
                )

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
            with warnings.catch_warnings(record=True) as caught:
                features = read_features(
                    path,
                    id=self.info_id_column,
                    title=chosen_column(self.title_column),
                    skip_bad_rows=self.skip_bad_rows,
                    names=_names(self.info_names),
                    encoding=self.info_encoding,
                    sheet=self.info_sheet,
                )
        except InputError as error:
            raise InputError(*_about_info(error)) from error
        for warning in caught:
            errors.warn(*_about_info(warning.message))
        return features


def chosen_column(column: str | None) -> str | Literal[False] | None:
    """A column as the library takes it: "none" says that there is none."""
    return False if column == "none" else column


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def _weights(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    try:
        pairs = [part.rsplit("=", 1) for part in text.split(",")]
        return {kind.strip(): float(weight) for kind, weight in pairs}
    except ValueError:
        raise InputError(f"--weights is written like view=1,purchase=5, not {text!r}.") from None


def _columns_taken(columns: "Columns") -> str:
    """As in "column 1 for 610 users, column 2 for 9,724 items, column 3 for ratings"."""
    coded = {"user": columns.users, "item": columns.items, "basket": columns.baskets, "event": columns.kinds}
    parts = []
    for role, origin in columns.origins.items():
        count = len(ids[0]) if (ids := coded.get(role)) else None
        noun = ("kind" if role == "event" else role) + "s" * (count != 1) + " of event" * (role == "event")
        parts.append(f"{origin} for {noun}" if count is None else f"{origin} for {count:,} {noun}")
    return ", ".join(parts)


def _about_info(problem: BaseException | str) -> list[Any]:
    """The parts of a message about a table of items or users, with the options that such tables have."""
    return [
        part._replace(name=f"info_{part.name}")
        if isinstance(part, errors.Option) and part.name in ("names", "encoding", "sheet")
        else part
        for part in (problem.args if isinstance(problem, BaseException) else [problem])
    ]
