"""`Layout`: what the caller says about how a source is laid out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Literal, get_args

from nearkin.core.errors import InputError, Option, check_choice
from nearkin.reading.names import Column

LayoutName = Literal["long", "wide", "baskets", "lists"]
ROLES = ("user", "item", "rating", "time", "basket", "event")
"""The roles whose columns the caller can choose."""


@dataclass(frozen=True)
class Layout:
    """The options of `Ratings` that bear on reading. None means "work it out", and False "there is none"."""

    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    time: Column | None = None
    basket: Column | None = None
    event: Column | None = None
    missing: float | None = None
    ignore: tuple[Column, ...] = ()
    skip_bad_rows: bool = False
    name: LayoutName | None = None

    @classmethod
    def of(
        cls,
        roles: Mapping[str, Column | None],
        layout: LayoutName | None = None,
        wide: bool | None = None,
        missing: float | None = None,
        ignore: Iterable[Column] | Column = (),
        skip_bad_rows: bool = False,
    ) -> "Layout":
        """Check the public arguments, and gather them. `roles` has the column of each of `ROLES`."""
        check_choice("layout", layout, (None, *get_args(LayoutName)))
        check_choice("wide", wide, (None, True, False))
        implied: LayoutName = "wide" if wide else "long"
        if wide is not None and layout not in (None, implied):
            raise InputError(Option("wide", wide), " and ", Option("layout", layout), " disagree.")
        if missing is not None and not isinstance(missing, Real):
            raise InputError(Option("missing"), f" must be a number, not {missing!r:.60}.")
        if roles.get("item") is False and not wide and layout != "wide":
            raise InputError("Only a wide sheet can do without a column of items.")
        return cls(
            **roles,
            missing=missing,
            ignore=tuple(ignore)
            if isinstance(ignore, Iterable) and not isinstance(ignore, str)
            else (ignore,),
            skip_bad_rows=skip_bad_rows,
            name=layout if wide is None else implied,
        )

    @property
    def chosen(self) -> dict[str, Column]:
        """The column of each role for which the caller chose one."""
        given = {role: getattr(self, role) for role in ROLES}
        return {role: column for role, column in given.items() if column is not None and column is not False}

    def refuse_all_but(self, allowed: Iterable[str], source: str) -> None:
        """Refuse an option that would have no effect on `source`. A role may always be absent."""
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name not in allowed and value != field.default and value is not False:
                option = Option("layout", value) if field.name == "name" else Option(field.name)
                raise InputError(option, f" does not apply to {source}.")
