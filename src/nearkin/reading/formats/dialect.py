"""`Dialect`: what the caller says about how a file is written."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from nearkin.core.errors import InputError, Option, check_choice

OPTIONS = ("header", "names", "delimiter", "decimal", "encoding", "sheet")


@dataclass(frozen=True)
class Dialect:
    """The options of `read` that bear on parsing, and the file's purpose. None means "work it out"."""

    header: bool | None = None
    names: Sequence[str] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    chosen: tuple[str, ...] = ()
    """Names of chosen columns, which give the header away."""
    is_ragged: bool = False
    """True where each line is a list of any length."""
    of_features: bool = False
    """True for a table of items or users."""

    def __post_init__(self) -> None:
        check_choice("header", self.header, (None, True, False))
        check_choice("decimal", self.decimal, (None, ".", ","))
        if self.delimiter in ("\\t", "tab"):
            vars(self)["delimiter"] = "\t"
        if self.delimiter is not None and not re.fullmatch('[^"\r\n\0\ud800-\udfff]+', self.delimiter):
            raise InputError(f"{self.delimiter!r} cannot be a delimiter.")
        if self.names is not None:
            if isinstance(self.names, str) or not all(isinstance(name, str) for name in self.names):
                raise InputError(
                    Option("names"), f" is a list with a name for each column, not {self.names!r}."
                )
            vars(self)["names"] = tuple(self.names)
        if self.is_ragged:
            self.refuse_all_but(("header", "delimiter", "encoding", "sheet"), "lists of items")

    def refuse_all_but(self, allowed: Collection[str], source: str) -> None:
        """Refuse an option that would have no effect on `source`."""
        for name in OPTIONS:
            if name not in allowed and getattr(self, name) is not None:
                raise InputError(Option(name), f" does not apply to {source}.")
