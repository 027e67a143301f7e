"""The options by which commands write their results."""

import gzip
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal, cast

from nearkin.cli.parameters import Option
from nearkin.core.errors import InputError, warn
from nearkin.core.progress import clear_bar
from nearkin.core.terminal_text import printable
from nearkin.storage.atomic import is_stream, replacing

if TYPE_CHECKING:
    from nearkin.features.table import Features

_FORMAT_OF = {
    ".txt": "table",
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}


@dataclass(frozen=True)
class Output:
    format: Annotated[
        Literal["table", "csv", "spreadsheet", "json", "jsonl", "parquet"] | None,
        Option(help="By default a table, or what the suffix of the output file says."),
    ] = None
    output_file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None

    def __post_init__(self) -> None:
        if self.chosen_format == "parquet" and self.path is None and sys.stdout.isatty():
            raise InputError("Parquet cannot be shown on a terminal. Name a file with -o.")

    @property
    def path(self) -> Path | None:
        return None if str(self.output_file) == "-" else self.output_file

    @property
    def chosen_format(self) -> str:
        if self.format is not None or self.path is None:
            return self.format or "table"
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        if suffix not in _FORMAT_OF:
            raise InputError(
                f"Cannot tell a format from {self.path.name!r}. "
                f"End it in {', '.join(_FORMAT_OF)}, or set --format."
            )
        return _FORMAT_OF[suffix]

    def write(self, results: Any, titles: "Mapping[str, Features | None] | None" = None) -> None:
        """Write an Arrow table or a stream of batches. `titles` maps columns of ids to their tables."""
        from nearkin.storage.writing import write

        results = _titled(results, titles) if titles else results
        if self.path is None:
            sys.stdout.flush()
            write(
                results,
                cast(IO[bytes], _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer,
                self.chosen_format,
            )
            sys.stdout.flush()
            return
        with (
            nullcontext(self.path) if is_stream(self.path) else replacing(self.path) as temporary,
            temporary.open("wb") as file,
        ):
            is_packed = self.path.suffix.lower() == ".gz"
            with gzip.GzipFile("", "wb", 6, file, mtime=0) if is_packed else nullcontext(file) as stream:
                write(results, cast(IO[bytes], stream), self.chosen_format)


@dataclass(frozen=True)
class ModelOutput:
    """`-o MODEL`, for the commands that save a model."""

    output_file: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Save the model in this file.")
    ]

    def __post_init__(self) -> None:
        if str(self.output_file) == "-":
            raise InputError("A model cannot go to standard output. Name a file with -o.")
        if self.output_file.suffix.lower() in _FORMAT_OF:
            raise InputError(f"This saves a model, not a {self.output_file.suffix} file. End it in .nearkin.")


def _titled(results: Any, titles: "Mapping[str, Features | None]") -> Iterator[Any]:
    """Each batch with its titles. Warns where a table of titles matches no id at all."""
    from nearkin.data.results import with_titles
    from nearkin.storage.writing import batches_of

    tables = {name: table for name, table in titles.items() if table is not None and table.title_column}
    unmatched: dict[str, bool] = {}
    for batch in batches_of(results):
        batch = with_titles(batch, tables)
        for name in tables if len(batch) else ():
            found = batch.column(batch.column_names.index(name) + 1)
            unmatched[name] = unmatched.get(name, True) and found.null_count == len(found)
        yield batch
    for name in filter(unmatched.get, unmatched):
        warn(f"No {name} of the result has a title. The titles are for ids such as {tables[name].ids[:3]}.")


class _Terminal(io.RawIOBase):
    """Standard output on a terminal, where no format may pass a title's control characters on."""

    def write(self, data: Any) -> int:
        clear_bar()
        sys.stdout.buffer.write(
            printable(bytes(data).decode(), keep="\n").encode(sys.stdout.encoding, "backslashreplace")
        )
        sys.stdout.flush()
        return len(data)
